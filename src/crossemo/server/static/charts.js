import { createElement, getElement, playAudio } from "./common.js";

const LANE_HEIGHT_PX = 28;
const formatTimestamp = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const sumDurations = (segments) => segments.reduce((sum, segment) => sum + segment.end - segment.start, 0);

export const describeSegment = ({ start, end, prediction, confidence }) =>
  `${formatTimestamp(start)} to ${formatTimestamp(end)}: ${prediction}, ${formatPercent(confidence)} sure`;

/** Each label has a named lane and a percentage, so that the colours are never needed. */
function renderChart(title, labels, lanes, getFraction, ...footer) {
  const createColumn = (className, getText) => createElement("div", { className }, ...labels.map((label) => createElement("div", {}, getText(label))));
  getElement("timeline").ariaLabel = title;
  getElement("timeline").replaceChildren(
    createColumn("names", (label) => label),
    lanes,
    createColumn("shares", (label) => formatPercent(getFraction(label))),
    ...footer,
  );
}

/** Draw a bar for each label's probability in one segment. */
export function drawProbabilities(labels, colours, segment) {
  const getProbability = (label) => segment[`p_${label}`];
  const bars = labels.map((label, index) => {
    const bar = createElement("div", { className: "bar" });
    Object.assign(bar.style, { width: `${100 * getProbability(label)}%`, top: `${LANE_HEIGHT_PX * index}px`, background: colours.get(label) });
    return bar;
  });
  renderChart("Probabilities", labels, createElement("div", { id: "lanes" }, ...bars), getProbability);
}

/** Draw segments over time, with each label's share of the speech. `onFocus` receives a segment. */
export function drawTimeline(labels, colours, segments, player, onFocus) {
  const duration = segments.at(-1).end;
  const scaleTime = (seconds) => `${(100 * Math.min(seconds, duration)) / duration}%`;
  const computeShare = (label) => sumDurations(segments.filter((segment) => segment.prediction === label)) / sumDurations(segments);

  const buttons = segments.map((segment, index) => {
    const description = describeSegment(segment);
    const button = createElement("button", { title: description, ariaLabel: description, tabIndex: index ? -1 : 0, onfocus: () => onFocus(segment) });
    Object.assign(button.style, {
      left: scaleTime(segment.start),
      width: scaleTime(segment.end - segment.start),
      top: `${LANE_HEIGHT_PX * labels.indexOf(segment.prediction)}px`,
      background: colours.get(segment.prediction),
    });
    return button;
  });
  const cursor = createElement("div", { id: "cursor" });
  const lanes = createElement("div", { id: "lanes", className: "seekable" }, ...buttons, cursor);
  lanes.onclick = (event) => {
    const bounds = lanes.getBoundingClientRect();
    const segment = segments[buttons.indexOf(event.target)];
    // A click that comes from the keyboard has no position.
    player.currentTime = segment && !event.detail ? segment.start : (duration * (event.clientX - bounds.left)) / bounds.width;
    playAudio(player);
  };
  lanes.onkeydown = (event) => {
    const index = buttons.indexOf(event.target);
    const nextButton = buttons[{ ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: buttons.length - 1 }[event.key]];
    if (!nextButton) return;
    event.preventDefault();
    buttons.forEach((button) => (button.tabIndex = button === nextButton ? 0 : -1));
    nextButton.focus();
  };
  player.ontimeupdate = () => (cursor.style.left = scaleTime(player.currentTime));
  const ticks = [0, duration / 2, duration].map((time) => createElement("span", {}, formatTimestamp(time)));
  renderChart("Timeline", labels, lanes, computeShare, createElement("div", { id: "axis" }, ...ticks));
}
