// Keeps the page current while it is looked at, and says so when it cannot.
import { ask } from "./agent.js";
import { showCharts } from "./charts.js";
import { showDevices } from "./devices.js";
import { deliveryRemark, showDiagnosis } from "./diagnosis.js";
import { byId, show } from "./dom.js";
import { showFlow } from "./flow.js";
import { duration } from "./format.js";
import { showLosses } from "./losses.js";
import { showRoom } from "./room.js";

const REFRESH_MS = 2000;
const LATE_MS = 5000;

/**
 * The latest answer, by the agent's clock and by the browser's.
 * @type {{now: number, at: number} | null}
 */
let answered = null;
let name = location.host;

/** @param {Diagnosis} diagnosis @param {number} now @param {string} [remark] */
function announce(diagnosis, now, remark) {
  showDiagnosis(diagnosis, now, remark);
  document.title = `${diagnosis.summary} ${name} – Holdfast`;
}

function showSilence() {
  byId("figures").classList.add("stale");
  announce({
    level: "fault",
    summary: "The agent does not answer.",
    problems: [{
      level: "fault",
      message: answered ? "The figures below are from its last answer." : "It has sent no figures.",
      since: answered && new Date(answered.now).toISOString(),
      remedy: "Check that it runs, with `holdfast status`, and the network to it. This page keeps trying.",
      error: null,
    }],
  }, answered ? answered.now + Date.now() - answered.at : 0);
}

/** @param {Status} status @param {Hour} hour @param {number} now */
async function showAll(status, hour, now) {
  answered = { now, at: Date.now() };
  name = status.agent.name;
  byId("figures").hidden = false;
  byId("figures").classList.remove("stale");
  show("name", name);
  show("agent", `Version ${status.agent.version}, running for ${duration(status.agent.uptime_seconds * 1000)}`);
  announce(status.diagnosis, now, deliveryRemark(status.outputs, now));
  showFlow(status);
  showCharts(hour);
  showRoom(status, now);
  showLosses(status);
  await showDevices(status.inputs);
}

async function refresh() {
  const late = setInterval(showSilence, LATE_MS);
  try {
    const [status, hour] = await Promise.all([ask("page/status"), ask("page/history")]);
    await showAll(/** @type {Status} */ (status.body), /** @type {Hour} */ (hour.body), status.now);
  } catch (error) {
    showSilence();
    console.warn(error);
  } finally {
    clearInterval(late);
  }
}

/** A page that nobody sees leaves the agent alone. */
async function keepCurrent() {
  await refresh();
  setTimeout(() => {
    if (document.hidden) document.addEventListener("visibilitychange", keepCurrent, { once: true });
    else keepCurrent();
  }, REFRESH_MS);
}

keepCurrent();
