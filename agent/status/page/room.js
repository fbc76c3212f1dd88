// How much of the spool and of each budget is used, and when they run out.
import { badge, element, shape, show } from "./dom.js";
import { dateAhead, number, size } from "./format.js";

const HALTED = ["retrying", "paused", "budget_spent"];

/** @typedef {[term: string, value: string] | false} Fact */

/** @param {number} used @param {number} most @param {boolean} isUsedUp */
function bar(used, most, isUsedUp) {
  const percent = Math.min(100 * used / most, 100).toFixed(1);
  return shape("svg", { class: isUsedUp ? "bar warning" : "bar", "aria-hidden": "true" },
    shape("rect", { width: `${percent}%`, height: "100%" }));
}

/**
 * @param {string} title @param {number} used @param {number} most
 * @param {string} usedUp a word for that, or "" if it is not @param {Fact[]} facts
 */
function gauge(title, used, most, usedUp, facts) {
  return element("div.card",
    element("p.title", element("strong", title, usedUp && badge("warning", usedUp)),
      element("span.muted", `${size(used)} of ${size(most)} (${number(Math.floor(100 * used / most))}%)`)),
    bar(used, most, usedUp !== ""),
    element("dl", ...facts.flatMap(fact => (fact ? [element("dt", fact[0]), element("dd", fact[1])] : []))));
}

/** @param {Spool} spool @param {Output[]} outputs @param {number} now @returns {Fact[]} */
function spoolForecast({ full_at, backlog_full_at }, outputs, now) {
  const isHalted = outputs.some(({ required, state }) => required && HALTED.includes(state || ""));
  const first = [isHalted && backlog_full_at, full_at].filter(Boolean).sort()[0];
  if (!first) return [["Runs out", "No date in sight"]];
  return [["Runs out", dateAhead(first, now)],
    ["Assuming", first === full_at ? "Events are retained at this rate" : "The backlog grows at this rate"]];
}

/** @param {Spool} spool @param {Output[]} outputs @param {number} now */
function spoolGauge(spool, outputs, now) {
  const fed = spool.classes.filter(({ name }) => name !== "holdfast");
  const full = fed.filter(part => part.full).map(({ name }) => name);
  const isWhollyFull = full.length === fed.length;
  /** @type {Fact[]} */
  const forecast = full.length
    ? [["Runs out", isWhollyFull ? "Already: intake waits" : `Already for ${full.join(", ")}`]]
    : spoolForecast(spool, outputs, now);
  return gauge("Spool", spool.used_bytes, spool.max_bytes, full.length ? isWhollyFull ? "full" : "partly full" : "", [
    ...forecast,
    isWhollyFull && ["The rest", "Is kept for dead letters and upkeep"],
    spool.capacity_bytes < spool.max_bytes && ["Disk", `Has room for only ${size(spool.capacity_bytes)}`],
    ...fed.filter(part => part.max_bytes < spool.max_bytes)
      .map(part => /** @type {Fact} */ (
        [`Class ${part.name}`, `${size(part.used_bytes)} of ${size(part.max_bytes)}`])),
    ["Folder", spool.encrypted ? `${spool.path}, encrypted` : spool.path],
  ]);
}

/** @param {string} owner @param {Budget} budget @param {Output[]} users @param {number} now */
function budgetGauge(owner, budget, users, now) {
  const isSpent = budget.used_bytes >= budget.max_bytes || users.some(({ state }) => state === "budget_spent");
  const forecast = budget.runs_out_at ? `${dateAhead(budget.runs_out_at, now)}, at this rate` : "No date in sight";
  return gauge(`Budget of ${owner}`, budget.used_bytes, budget.max_bytes, isSpent ? "spent" : "", [
    ["Runs out", isSpent ? "Already: events wait" : forecast],
    ["Renews", budget.renews_at
      ? dateAhead(budget.renews_at, now) : `Each ${budget.period} of uptime, as the clock is not set`],
    ...budget.reserves.map(reserve => /** @type {Fact} */ (
      ["Reserve", `${size(reserve.bytes)} for ${reserve.class} and higher classes`])),
  ]);
}

/** @param {Status} status @param {number} now */
export function showRoom({ spool, uplinks, outputs }, now) {
  show("room",
    spoolGauge(spool, outputs, now),
    ...uplinks.map(({ id, budget }) => (budget
      ? budgetGauge(`uplink ${id}`, budget, outputs.filter(({ uplink }) => uplink === id), now) : null)),
    ...outputs.map(output => (output.budget && !output.uplink
      ? budgetGauge(`output ${output.id}`, output.budget, [output], now) : null)));
}
