import { describeSegment, drawProbabilities, drawTimeline } from "./charts.js";
import { createElement, getElement, requestJson, withErrorDisplay } from "./common.js";
import { attachRecorder } from "./recorder.js";

const player = getElement("player");
const setStatus = (text) => (getElement("listen-status").textContent = text);
/** The list item of each recording that has no result yet. */
const pendingRecordings = new Map();
let labelColours, uploadController;

export function startListening(colours) {
  labelColours = colours;
  getElement("choose").onclick = () => getElement("file").click();
  getElement("file").onchange = ({ target }) => {
    if (target.files.length) labelFile(target.files[0]);
    target.value = "";
  };
  attachRecorder({
    onStart: () => setStatus("Recording…"),
    onFinish(file) {
      retainRecording(file);
      labelFile(file);
    },
  });
  addEventListener("dragover", (event) => {
    event.preventDefault();
    getElement("drop").classList.add("over");
  });
  addEventListener("dragleave", () => getElement("drop").classList.remove("over"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    getElement("drop").classList.remove("over");
    location.hash = "#listen";
    if (event.dataTransfer.files.length) labelFile(event.dataTransfer.files[0]);
  });
  player.onerror = () => setStatus("This browser cannot play that format, but the labels stand.");
}

/** A recording exists only in this page, so it is listed until its upload succeeds. */
function retainRecording(file) {
  const link = createElement("a", { href: URL.createObjectURL(file), download: file.name }, `Save ${file.name}`);
  const item = createElement("li", { className: "row" }, link, createElement("button", { onclick: () => labelFile(file) }, "Upload again"));
  pendingRecordings.set(file, item);
  getElement("recordings").append(item);
}

function releaseRecording(file) {
  const item = pendingRecordings.get(file);
  if (!item) return;
  URL.revokeObjectURL(item.querySelector("a").href);
  item.remove();
  pendingRecordings.delete(file);
}

/** Upload a file and show its result. A later upload aborts this one. */
const labelFile = withErrorDisplay(async (file) => {
  uploadController?.abort();
  const { signal } = (uploadController = new AbortController());
  getElement("result").hidden = true;
  player.pause();
  setStatus(`Labelling ${file.name}…`);
  const body = new FormData();
  body.append("file", file);
  let result;
  try {
    result = await requestJson("predict", { method: "POST", body, signal });
  } catch (error) {
    if (signal.aborted) return;
    setStatus("");
    throw new Error(`${file.name}: ${error.message}`);
  }
  if (signal.aborted) return;
  releaseRecording(file);
  renderResult(file, result);
});

function renderResult(file, { labels, segments }) {
  const speechSegments = segments.filter((segment) => segment.prediction !== "no_speech");
  if (!speechSegments.length) return setStatus(`No speech was found in ${file.name}.`);
  const hasTimeline = speechSegments.length > 1;
  setStatus(hasTimeline ? `${speechSegments.length} segments of speech.` : describeSegment(speechSegments[0]));
  URL.revokeObjectURL(player.src);
  player.src = URL.createObjectURL(file);
  getElement("file-name").textContent = file.name;
  if (hasTimeline) drawTimeline(labels, labelColours, speechSegments, player, (segment) => setStatus(describeSegment(segment)));
  else drawProbabilities(labels, labelColours, speechSegments[0]);
  getElement("timeline-help").hidden = !hasTimeline;
  getElement("probability-help").hidden = hasTimeline;
  getElement("result").hidden = false;
}
