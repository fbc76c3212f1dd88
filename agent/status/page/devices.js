// The devices of a centre. The agent orders and searches them, and sends a screenful at a time.
import { ask } from "./agent.js";
import { badge, byId, element, show, table } from "./dom.js";
import { ago, counted, number } from "./format.js";

const search = /** @type {HTMLInputElement} */ (byId("search"));

/** Where each page up to the one that is wanted begins. */
let starts = [""];
/**
 * Where the page after that begins, once it is shown.
 * @type {string | null}
 */
let next = null;
let isAsking = false;

/** @param {Device} device @param {number} now */
function deviceRow({ id, input, silent, gaps, waiting, last_seen, events }, now) {
  return [
    id,
    element("span.badges",
      silent && badge("warning", "silent"),
      gaps > 0 && badge("warning", counted(gaps, "gap")),
      !silent && !gaps && (waiting === null ? badge("plain", "no report") : badge("ok", "ok"))),
    input,
    last_seen ? ago(last_seen, now) : "–",
    waiting === null ? "–" : number(waiting),
    number(events),
  ];
}

/** @param {DeviceList} list @param {number} now */
function showList(list, now) {
  const { devices, before, matches } = list;
  next = list.next;
  show("device-rows", devices.length > 0 && table(
    { Device: "", State: "", Input: ".wide", "Last seen": ".figure", Waiting: ".figure.wide", Events: ".figure.wide" },
    devices.map(device => deviceRow(device, now))));
  show("device-range", devices.length
    ? `${number(before + 1)} to ${number(before + devices.length)} of ${number(matches)}`
    : `No ${matches ? "more devices" : "device"}${search.value ? " with that name" : ""}.`);
  // A button that is really disabled would lose the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", String(starts.length === 1));
  byId("next").setAttribute("aria-disabled", String(next === null));
}

function wantedPath() {
  return `page/devices?search=${encodeURIComponent(search.value.trim())}&after=${
    encodeURIComponent(starts[starts.length - 1])}`;
}

/** One request at a time, however fast someone types. */
async function refresh() {
  if (isAsking) return;
  const path = wantedPath();
  isAsking = true;
  // main.js tells if the agent is gone.
  const reply = await ask(path).catch(() => null).finally(() => { isAsking = false; });
  if (path !== wantedPath()) await refresh();
  else if (reply) showList(/** @type {DeviceList} */ (reply.body), reply.now);
}

/** @param {string[]} wanted */
function turnTo(wanted) {
  starts = wanted;
  next = null;
  refresh();
}

/** @param {Input[]} inputs */
export async function showDevices(inputs) {
  const receivers = inputs.filter(input => input.known_devices !== undefined);
  /** @param {"known_devices" | "silent_devices" | "devices_with_gaps"} member */
  const sum = member => receivers.reduce((total, input) => total + (input[member] || 0), 0);

  byId("devices").hidden = receivers.length === 0;
  show("device-sums", element("strong", counted(sum("known_devices"), "device")),
    element("span.muted", ` · ${number(sum("silent_devices"))} silent`,
      ` · ${number(sum("devices_with_gaps"))} with gaps`));
  if (receivers.length) await refresh();
}

search.addEventListener("input", () => turnTo([""]));
byId("previous").addEventListener("click", () => starts.length > 1 && turnTo(starts.slice(0, -1)));
byId("next").addEventListener("click", () => next !== null && turnTo([...starts, next]));
