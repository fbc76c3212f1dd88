// What did not arrive, and what may not be deleted.
import { element, show, table } from "./dom.js";
import { counted, number, size, time } from "./format.js";

const MOST_GAPS = 10;

/** @type {Record<string, string>} */
const GAP_CAUSES = {
  damage: "Damage on the disk",
  lost_end: "The end of the spool was lost",
  drop_oldest: "Dropped for room",
  not_required: "Dropped for room, as the output is optional",
  cursor: "Skipped by a command",
  dead_letters: "Dead letters were lost",
  lost_key: "Given up with their key",
  unread: "Gone before it was read",
};

/** @param {string} title @param {Record<string, string>} columns @param {Child[][]} rows @param {Child} note */
function part(title, columns, rows, note = null) {
  return element("div.part",
    element("div.title", element("h3", title), !rows.length && element("span.muted", "None")),
    rows.length > 0 && table(columns, rows),
    note && element("p.muted", note));
}

/** @param {Output[]} outputs */
function deadLetters(outputs) {
  const rows = outputs
    .flatMap(({ id, dead_letter_reasons }) => dead_letter_reasons.map(item => ({ id, ...item })))
    .sort((a, b) => b.count - a.count)
    .map(({ id, reason, count }) => [element("p.sentence", reason), id, number(count)]);
  return part("Dead letters", { Reason: "", Output: "", Events: ".figure" }, rows);
}

/** @param {Gap} gap */
function gapRow({ time: moment, cause, count, bytes, path, output, class: className }) {
  const amount = count === null ? bytes && `at least ${size(bytes)}` : counted(count, "event");
  return [
    element("div", element("p", GAP_CAUSES[cause] || cause), element("p.muted", moment && time(moment))),
    path || `${output || "All outputs"}, class ${className}`,
    amount || "Unknown",
  ];
}

/** @param {Gap[]} gaps @param {number} total */
function latestGaps(gaps, total) {
  const rows = gaps.slice(-MOST_GAPS).reverse().map(gapRow);
  return part("Gaps", { Cause: "", Where: "", Lost: ".figure" }, rows,
    total > rows.length && element("span",
      `And ${counted(total - rows.length, "earlier gap")}; see `, element("code", "holdfast audit"), "."));
}

/** @param {Hold} hold */
function holdRow({ id, since, until, tag, reason, user, class: className }) {
  const limits = [className && `of class ${className}`, tag && `tagged ${tag}`,
    since && `from ${time(since)}`, until && `until ${time(until)}`].filter(Boolean);
  return [`${id}: ${reason}`, limits.length ? `Events ${limits.join(", ")}` : "All events", user];
}

/** @param {Status} status */
export function showLosses({ outputs, gaps, spool }) {
  show("losses",
    deadLetters(outputs),
    latestGaps(gaps, spool.gap_count),
    part("Holds", { Hold: "", Keeps: "", "Set by": ".figure" }, spool.holds.map(holdRow)));
}
