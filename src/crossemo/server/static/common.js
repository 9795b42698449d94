export const getElement = (id) => document.getElementById(id);

/** Create an element. Children that are strings become text, never markup. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Return a successful response. Otherwise throw an error, with the response's JSON as its `body`. */
export async function sendRequest(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Is crossemo still running?");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  const message = typeof body.detail === "string" ? body.detail : `The server failed with status ${response.status}. See its terminal.`;
  throw Object.assign(new Error(message), { body });
}

export const requestJson = async (path, options) => (await sendRequest(path, options)).json();

/** Wrap a handler so that its error is displayed, and an earlier one cleared. */
export const withErrorDisplay = (handler) => async (...args) => {
  getElement("error").hidden = true;
  try {
    await handler(...args);
  } catch (error) {
    Object.assign(getElement("error"), { textContent: error.message, hidden: false });
  }
};

const DOUBLE_CLICK_MS = 500;

/** Wrap a click handler so that it ignores the second click of a double-click or double-tap. */
export function ignoreDoubleClick(handler) {
  let lastClickTime = -Infinity;
  return (event) => {
    // `detail` is the click count, and 0 for the keyboard. Some touch browsers never count past 1.
    if (event.detail) {
      if (event.detail > 1 || event.timeStamp - lastClickTime < DOUBLE_CLICK_MS) return;
      lastClickTime = event.timeStamp;
    }
    handler(event);
  };
}

/** Show a modal question, and resolve to whether it was accepted. Escape declines. */
export function askConfirmation(question, acceptText, declineText) {
  const dialog = getElement("confirmation");
  getElement("confirmation-question").textContent = question;
  getElement("accept").textContent = acceptText;
  getElement("decline").textContent = declineText;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "accept")));
}

/** Play, unless the browser's autoplay policy forbids it. The player's own button still works. */
export const playAudio = (audio) => audio.play().catch(() => {});
