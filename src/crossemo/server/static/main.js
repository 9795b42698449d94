import { getElement, requestJson, withErrorDisplay } from "./common.js";
import { startLabelling } from "./label.js";
import { startListening } from "./listen.js";

function showView(canLabel) {
  const view = canLabel && location.hash !== "#listen" ? "label" : "listen";
  for (const name of ["label", "listen"]) {
    getElement(`${name}-view`).hidden = name !== view;
    document.querySelector(`nav a[href="#${name}"]`).ariaCurrent = name === view ? "page" : "false";
  }
  for (const audio of document.querySelectorAll("audio")) audio.pause();
}

withErrorDisplay(async () => {
  const health = await requestJson("health");
  document.querySelector("nav").hidden = !health.labelling;
  addEventListener("hashchange", () => showView(health.labelling));
  showView(health.labelling);
  startListening(new Map(Object.entries(health.colours)));
  if (health.labelling) await startLabelling();
})();
