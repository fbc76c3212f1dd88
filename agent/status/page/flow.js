// Inputs, the classes that they feed, and the outputs that those go to.
import { badge, byId, element, shape, show } from "./dom.js";
import { counted, duration, number, size } from "./format.js";

const MOST_INPUTS = 8;

/** @type {Record<string, Level>} */
const STATE_LEVELS = {
  idle: "ok", gathering: "ok", sending: "ok",
  retrying: "warning", paused: "warning", budget_spent: "warning", failed: "fault",
};

/**
 * Between boxes, by their places in the page.
 * @type {{from: number, to: number, isHeld: boolean}[]}
 */
let wires = [];

/** @param {string} name @param {Child} mark @param {Child[]} lines @param {string} link */
function box(name, mark, lines, link) {
  return element("li.card",
    element("p.title", element("strong", name), mark),
    element("p.muted", lines.filter(Boolean).join(" · ")),
    link && element("p.muted.link", link));
}

/**
 * Past a screenful, the rest are one box.
 * @param {Input[]} inputs @returns {Input[]}
 */
function fewInputs(inputs) {
  if (inputs.length <= MOST_INPUTS) return inputs;
  const rest = inputs.slice(MOST_INPUTS - 1);
  return [...inputs.slice(0, MOST_INPUTS - 1), {
    id: counted(rest.length, "more input"),
    type: "",
    classes: [...new Set(rest.flatMap(input => input.classes))],
    read: rest.reduce((sum, input) => sum + input.read, 0),
    filtered: rest.reduce((sum, input) => sum + input.filtered, 0),
  }];
}

/** @param {Input} input */
function inputBox({ id, type, read, filtered, classes }) {
  return box(id, element("span.muted", type),
    [`${number(read)} read`, filtered > 0 && `${number(filtered)} filtered`],
    classes.length ? `To ${classes.join(", ")}` : "");
}

/** @param {SpoolClass} spoolClass */
function classBox({ name, full, priority, used_bytes, retain_ms, send }) {
  return box(name, full ? badge("warning", "full") : element("span.muted", `priority ${priority}`),
    [name === "holdfast" ? "The agent’s own events" : size(used_bytes),
      retain_ms > 0 && `kept for ${duration(retain_ms)}`, send === "on_request" && "sent on request"], "");
}

/**
 * The classes of which it has been owed events.
 * @param {Output} output
 */
function sources(output) {
  return output.classes.filter(part => part.delivered + part.waiting + part.dead + part.gap > 0);
}

/** @param {Output} output */
function outputBox(output) {
  const state = output.configured ? output.state || "starting" : "removed";
  const from = sources(output).map(part => part.name).join(", ");
  return box(output.id, badge(STATE_LEVELS[state] || "plain", state.replace("_", " ")),
    [`${number(output.delivered)} delivered`, `${number(output.waiting)} waiting`,
      !output.required && "optional"],
    from && `From ${from}`);
}

/** @param {string} title @param {HTMLElement[]} boxes */
function column(title, boxes) {
  return element("div", element("h3", title),
    boxes.length ? element("ul", ...boxes) : element("p.muted.none", "None"));
}

function drawWires() {
  const area = byId("flow").getBoundingClientRect();
  const boxes = [...byId("flow").querySelectorAll("li")].map(item => item.getBoundingClientRect());
  /** @param {DOMRect} edges */
  const middle = edges => Math.round(edges.top + edges.height / 2 - area.top);
  show("wires", ...wires.map(({ from, to, isHeld }) => {
    const [x1, x2] = [boxes[from].right - area.left, boxes[to].left - area.left];
    const [y1, y2, bend] = [middle(boxes[from]), middle(boxes[to]), (x1 + x2) / 2];
    return shape("path", {
      class: isHeld ? "held" : "",
      d: `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2 - 6} ${y2}h6m-5 -4l5 4l-5 4`,
    });
  }));
}

/** @param {Status} status */
export function showFlow({ inputs: allInputs, spool, outputs }) {
  const inputs = fewInputs(allInputs);
  const classes = spool.classes
    .filter(({ name, end_seq }) => end_seq > 1 || inputs.some(input => input.classes.includes(name)))
    .sort((a, b) => a.priority - b.priority);

  wires = classes.flatMap(({ name, full }, i) => [
    ...inputs.flatMap((input, from) => (input.classes.includes(name)
      ? [{ from, to: inputs.length + i, isHeld: full }] : [])),
    ...outputs.flatMap((output, j) => sources(output).filter(part => part.name === name).map(part => ({
      from: inputs.length + i,
      to: inputs.length + classes.length + j,
      isHeld: part.waiting > 0 && STATE_LEVELS[output.state || ""] !== "ok",
    }))),
  ]);
  show("flow",
    column("Inputs", inputs.map(inputBox)),
    column("Classes in the spool", classes.map(classBox)),
    column("Outputs", outputs.map(outputBox)));
  drawWires();
}

new ResizeObserver(drawWires).observe(byId("flow"));
