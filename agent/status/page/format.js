// Figures as people read them, in the units of `holdfast status`.

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });

/** @param {number} value */
export function number(value) {
  return (value < 10 ? SMALL : WHOLE).format(value);
}

/** @param {number} count @param {string} noun one that takes an s */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  let unit = 0;
  for (; bytes >= 1023.95 && unit < units.length - 1; unit++) bytes /= 1024;
  return `${bytes.toFixed(unit ? 1 : 0)}\u00a0${units[unit]}`;
}

/**
 * Its two largest units, as in "2h 14m".
 * @param {number} ms
 */
export function duration(ms) {
  const seconds = Math.max(Math.round(ms / 1000), 0);
  const parts = [seconds / 86400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60].map(Math.floor);
  const first = parts.findIndex(part => part > 0);
  const shown = parts.map((part, i) => (part && i <= first + 1 ? part + "dhms"[i] : ""));
  return shown.filter(Boolean).join("\u00a0") || "0s";
}

/** @param {string} moment in RFC 3339 */
export function time(moment) {
  return `${moment.slice(0, 10)} ${moment.slice(11, 16)}\u00a0UTC`;
}

/** @param {string} moment @param {number} now */
export function ago(moment, now) {
  return `${duration(now - Date.parse(moment))} ago`;
}

/** @param {string} moment @param {number} now */
export function dateAhead(moment, now) {
  return `${time(moment)}, in ${duration(Date.parse(moment) - now)}`;
}
