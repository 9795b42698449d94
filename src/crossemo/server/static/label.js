import { askConfirmation, createElement, getElement, ignoreDoubleClick, playAudio, requestJson, sendRequest, withErrorDisplay } from "./common.js";

const LABEL_KEYS = [..."123456789"];
const player = getElement("clip");
const clientId = loadClientId();
const setStatus = (text) => (getElement("label-status").textContent = text);
const formatAnswer = (label) => label ?? "can't tell";
const fetchState = () => requestJson(`labelling?client_id=${clientId}`);
let state, isBusy;

/** Return this tab's id. It is in storage only during a reload, as a duplicated tab copies storage. */
function loadClientId() {
  let id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  try {
    id = sessionStorage.getItem("clientId") ?? id;
    addEventListener("pageshow", () => sessionStorage.removeItem("clientId"));
    addEventListener("pagehide", () => sessionStorage.setItem("clientId", id));
  } catch {
    // Storage is blocked, so a reload starts a new undo history.
  }
  return id;
}

function postJson(path, body = {}, query = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return requestJson(`labelling/${path}?${new URLSearchParams({ client_id: clientId, ...query })}`, options);
}

/** Drop calls while one is pending, so that a second key press cannot label an unheard segment. */
const runExclusively = (handler) =>
  withErrorDisplay(async (...args) => {
    if (isBusy) return;
    isBusy = true;
    try {
      await handler(...args);
    } finally {
      isBusy = false;
    }
  });

/** Save an answer. Ask before correcting its spelling, or replacing another tab's answer. */
async function saveAnswer(segmentId, label, overwrite = false) {
  try {
    renderState(await postJson(`segments/${segmentId}`, { label }, { overwrite }));
    setStatus(`Saved: ${formatAnswer(label)}.${state.segment_id === null ? " That was the last clip." : ""}`);
  } catch (error) {
    const { suggestion, existing } = error.body ?? {};
    setStatus("Not saved.");
    if (suggestion !== undefined) {
      if (await askConfirmation(error.message, `Use ${suggestion}`, "Cancel")) await saveAnswer(segmentId, suggestion);
    } else if (existing !== undefined) {
      const [acceptText, declineText] = [`Replace with ${formatAnswer(label)}`, `Keep ${formatAnswer(existing)}`];
      if (await askConfirmation(error.message, acceptText, declineText)) return saveAnswer(segmentId, label, true);
      renderState(await fetchState());
      setStatus(`Kept: ${formatAnswer(existing)}.`);
    } else throw error;
  }
}

const submitAnswer = runExclusively(async (label) => {
  if (state.segment_id !== null) await saveAnswer(state.segment_id, label);
});

const undoAnswer = runExclusively(async () => {
  if (!state.can_undo) return;
  renderState(await postJson("undo"));
  setStatus(state.undone ? "Took back the last answer." : "Not undone: that answer was changed elsewhere, or the server restarted.");
});

const adaptModel = runExclusively(async () => {
  getElement("changes").textContent = "Adapting…";
  const result = await postJson("adapt").finally(() => getElement("changes").replaceChildren());
  const createRow = (tag, ...cells) => createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, String(cell))));
  const [oldCounts, newCounts] = [result.before, result.after].map((counts) => new Map(Object.entries(counts)));
  const labels = [...new Set([...oldCounts.keys(), ...newCounts.keys()])].sort();
  const rows = labels.map((label) => createRow("td", label, oldCounts.get(label) ?? 0, newCounts.get(label) ?? 0));
  const moves = result.moves.map(([from, to, count]) => `${from} to ${to} (${count})`).join(", ");
  getElement("changes").append(
    createElement("p", {}, `${result.changed} of ${result.clips} clips changed their label${moves && ": "}${moves}.`),
    createElement("table", {}, createRow("th", "Clips", "Before", "Now"), ...rows),
  );
  renderState(result.state);
});

/** Fetch the model here and not through the link, so that a failure is displayed. */
const downloadModel = withErrorDisplay(async () => {
  setStatus("Adapting the model to your labels…");
  const response = await sendRequest(getElement("download").href).finally(() => setStatus(""));
  const href = URL.createObjectURL(await response.blob());
  createElement("a", { href, download: "model.crossemo" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});

function replaySegment() {
  if (player.error) player.load();
  player.currentTime = 0;
  playAudio(player);
}

function renderState(newState) {
  const hasSameLabels = JSON.stringify(newState.labels) === JSON.stringify(state?.labels);
  const hasSameSegment = newState.segment_id === state?.segment_id;
  state = newState;
  if (!hasSameLabels) {
    const createButton = (key, text, value) => createElement("button", { value }, ...(key ? [createElement("kbd", {}, key), " "] : []), text);
    const buttons = state.labels.map((label, index) => createButton(LABEL_KEYS[index], label, label));
    getElement("answers").replaceChildren(...buttons, createButton("0", "Can't tell", ""));
  }
  const labelledCount = Object.values(state.counts).reduce((sum, count) => sum + count, 0);
  getElement("progress").textContent = `Of ${state.clips} clips, ${labelledCount} labelled and ${state.unsure} passed over. Each answer is saved at once in ${state.file}.`;
  getElement("undo").disabled = !state.can_undo;
  getElement("question").hidden = state.segment_id === null;
  if (state.segment_id === null) {
    player.pause();
    setStatus("Every clip has an answer.");
  } else if (!hasSameSegment) {
    player.src = `labelling/segments/${state.segment_id}`;
    if (!getElement("label-view").hidden) playAudio(player);
  }
}

function handleShortcut(event) {
  const isModified = event.ctrlKey || event.metaKey || event.altKey || event.repeat;
  const isInactive = getElement("label-view").hidden || getElement("confirmation").open;
  if (isModified || isInactive || event.target === getElement("new-name")) return;
  const label = state.labels[LABEL_KEYS.indexOf(event.key)];
  if (label !== undefined) submitAnswer(label);
  else ({ 0: () => submitAnswer(null), u: undoAnswer, r: replaySegment })[event.key.toLowerCase()]?.();
}

export async function startLabelling() {
  renderState(await fetchState());
  getElement("answers").onclick = ignoreDoubleClick(({ target }) => {
    const button = target.closest("button");
    if (button) submitAnswer(button.value || null);
  });
  getElement("replay").onclick = replaySegment;
  getElement("undo").onclick = ignoreDoubleClick(undoAnswer);
  getElement("adapt").onclick = adaptModel;
  getElement("download").onclick = (event) => {
    event.preventDefault();
    downloadModel();
  };
  getElement("new-label").onsubmit = (event) => {
    event.preventDefault();
    if (isBusy) return;
    const input = getElement("new-name");
    submitAnswer(input.value);
    input.value = "";
    input.blur();
  };
  addEventListener("keydown", handleShortcut);
  // A focused native control swallows key events, so a click must not leave the focus there.
  player.onfocus = () => {
    if (player.matches(":hover")) setTimeout(() => player.blur());
  };
}
