// The last hour's rates and backlog. The legend has the values under the pointer, or the latest.
import { byId, element, shape, show } from "./dom.js";
import { duration, number } from "./format.js";

const MINUTE_MS = 60 * 1000;
const SPANS_MS = [4, 20, 60].map(minutes => minutes * MINUTE_MS); // the shorter ones after a start
const HEIGHT = 100;
const COLOURS = 6;

/** @typedef {{name: string, colour: string, values: number[]}} Series */

/**
 * A round number that is no smaller, and whose half is round too.
 * @param {number} peak
 */
function axisTop(peak) {
  const unit = 10 ** Math.floor(Math.log10(peak));
  return unit * ([1.2, 1.6, 2, 3, 4, 6, 8].find(top => top * unit >= peak) || 10);
}

/** @param {number} value */
function axisLabel(value) {
  const power = Math.max(Math.floor(Math.log10(value) / 3), 0);
  return Number((value / 1000 ** power).toPrecision(2)) + ["", "k", "M", "G", "T"][power];
}

class Chart {
  /** @param {string} id @param {string} title @param {number} leastTop */
  constructor(id, title, leastTop) {
    this.id = id;
    this.title = title;
    this.leastTop = leastTop;
    /** @type {Series[]} */
    this.series = [];
    this.stepMs = MINUTE_MS;
    this.spanMs = SPANS_MS[0];
    this.back = 0; // steps from the latest to the one that is pointed at

    const figure = byId(id);
    figure.addEventListener("pointermove", event => this.follow(event));
    figure.addEventListener("pointerleave", () => this.point(0));
    figure.addEventListener("blur", () => this.point(0));
    figure.addEventListener("keydown", event => this.press(event));
  }

  get width() {
    return this.spanMs / this.stepMs;
  }

  /** @param {PointerEvent} event */
  follow(event) {
    const plot = /** @type {Element} */ (byId(this.id).querySelector("svg")).getBoundingClientRect();
    this.point(Math.round((plot.right - event.clientX) / plot.width * this.width));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const minute = MINUTE_MS / this.stepMs;
    const moves = new Map([["ArrowLeft", minute], ["ArrowRight", -minute],
      ["Home", Infinity], ["End", -Infinity]]);
    const move = moves.get(event.key);
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.point(this.back + move);
  }

  /** @param {number} back */
  point(back) {
    const steps = Math.max(...this.series.map(series => series.values.length));
    this.back = Math.max(Math.min(back, steps - 1), 0);
    this.draw();
  }

  /** @param {Series[]} series @param {number} stepMs @param {number} spanMs */
  set(series, stepMs, spanMs) {
    byId(this.id).hidden = series.length === 0;
    this.spanMs = spanMs;
    this.series = series;
    this.stepMs = stepMs;
    this.point(this.back);
  }

  /** @param {Series} series @param {number} top */
  line({ colour, values }, top) {
    const start = this.width - values.length + 1;
    const points = values.map((value, i) => `${start + i} ${(HEIGHT * (1 - value / top)).toFixed(1)}`);
    // The first value stands for the step before it too, so that a lone one shows.
    const path = `M${Math.max(start - 1, 0)} ${points[0].split(" ")[1]}L${points.join(" ")}`;
    return shape("path", {
      class: colour,
      d: colour === "stored" ? `${path}V${HEIGHT}H${Math.max(start - 1, 0)}z` : path,
    });
  }

  draw() {
    const { series, back, width } = this;
    const top = axisTop(Math.max(this.leastTop, ...series.map(({ values }) => Math.max(...values))));
    const legend = element("ul.legend", ...series.map(({ name, colour, values }) => element("li",
      element(`span.swatch.${colour}`), `${name} `,
      element("strong", number(values[values.length - 1 - back])))));
    legend.setAttribute("aria-live", document.activeElement === byId(this.id) ? "polite" : "off");

    show(this.id,
      element("figcaption.title", element("strong", this.title),
        element("span.muted", back ? `${duration(back * this.stepMs)} ago` : "now")),
      element("div.plot",
        element("div.y-axis", ...[top, top / 2, 0].map(value => element("span", axisLabel(value)))),
        shape("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
          shape("path", { class: "grid", d: [0, HEIGHT / 2, HEIGHT].map(y => `M0 ${y}H${width}`).join("") }),
          ...series.map(one => this.line(one, top)),
          back > 0 && shape("path", { class: "pointer", d: `M${width - back} 0V${HEIGHT}` })),
        element("div.x-axis", ...[4, 3, 2, 1, 0].map(
          quarters => element("span", quarters ? `−${duration(this.spanMs * quarters / 4)}` : "now")))),
      legend);
  }
}

const rates = new Chart("rates", "Events a second", 0.2);
const backlog = new Chart("backlog", "Events waiting", 10);

/**
 * For each step, the mean of the minute up to it, so that batches do not look like bursts.
 * @param {number[]} counts @param {Hour} hour
 */
function perSecond(counts, { step_ms, last_step_ms }) {
  return counts.map((_, i) => {
    const minute = counts.slice(Math.max(i + 1 - MINUTE_MS / step_ms, 0), i + 1);
    const ms = (minute.length - 1) * step_ms + (i === counts.length - 1 ? last_step_ms : step_ms);
    return minute.reduce((sum, count) => sum + count) * 1000 / Math.max(ms, 1000);
  });
}

/** @param {Hour} hour */
export function showCharts(hour) {
  const { step_ms, stored } = hour;
  const spanMs = SPANS_MS.find(span => span >= (stored.length - 1) * step_ms) || 0;
  const outputs = hour.outputs.map((output, i) => ({ ...output, colour: `series-${i % COLOURS}` }));

  rates.set([
    { name: "Stored", colour: "stored", values: perSecond(stored, hour) },
    ...outputs.map(({ id, colour, delivered }) => ({ name: `To ${id}`, colour, values: perSecond(delivered, hour) })),
  ], step_ms, spanMs);
  backlog.set(outputs.map(({ id, colour, waiting }) => ({ name: `For ${id}`, colour, values: waiting })),
    step_ms, spanMs);
}
