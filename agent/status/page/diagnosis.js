// The first answer: whether everything is arriving. The words are the agent's.
import { badge, byId, element, show } from "./dom.js";
import { ago, counted, time } from "./format.js";

/** @param {string} text with commands and settings between backticks */
function withCode(text) {
  return text.split("`").map((part, i) => (i % 2 ? element("code", part) : part));
}

/** @param {Problem} problem @param {number} now */
function problemItem({ level, message, since, remedy, error }, now) {
  const notes = [
    since && `Since ${time(since)}, ${ago(since, now)}.`,
    error && "`holdfast status` shows the whole error.",
  ].filter(Boolean).join(" ");
  return element("li",
    badge(level, level),
    element("div",
      element("p.message", message),
      remedy && element("p", ...withCode(remedy)),
      notes && element("p.muted", ...withCode(notes))));
}

/** @param {Diagnosis} diagnosis @param {number} now @param {Child} remark for want of problems */
export function showDiagnosis({ level, summary, problems }, now, remark = null) {
  byId("diagnosis").className = `card ${level}`;
  show("summary", summary);
  show("problems", problems.length
    ? element("ul", ...problems.map(problem => problemItem(problem, now)))
    : element("p.muted", remark));
}

/** @param {Output[]} outputs @param {number} now */
export function deliveryRemark(outputs, now) {
  const waiting = outputs.reduce((most, output) => Math.max(most, output.waiting), 0);
  const latest = outputs.map(output => output.last_delivery_at || "").sort().pop();
  if (!outputs.length) return "No output is configured.";
  return `${waiting ? `${counted(waiting, "event")} on the way.` : "Nothing is waiting."} ${
    latest ? `The last delivery was ${ago(latest, now)}.` : "Nothing was sent since the start."}`;
}
