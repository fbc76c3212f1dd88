// Building and updating elements. Every string becomes a text node, never markup.

// Control characters, and those that would turn the surrounding text around.
const UNPRINTABLE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Element} parent @param {Child[]} children */
function fill(parent, children) {
  for (const child of children) {
    if (child) parent.append(typeof child === "string" ? child.replace(UNPRINTABLE, "\ufffd") : child);
  }
  return parent;
}

/** @param {string} name a tag and its classes, as in "p.muted" @param {Child[]} children */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  fill(made, children);
  return made;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return fill(made, children);
}

/** @param {Level | "plain"} level @param {string} text */
export function badge(level, text) {
  return element(`span.badge.${level}`, text);
}

/** @param {Record<string, string>} columns each heading with its classes @param {Child[][]} rows */
export function table(columns, rows) {
  const classes = Object.values(columns);
  /** @param {string} tag @param {Child[]} cells */
  const row = (tag, cells) => element("tr", ...cells.map((cell, i) => element(tag + classes[i], cell)));
  return element("table",
    element("thead", row("th", Object.keys(columns))),
    element("tbody", ...rows.map(cells => row("td", cells))));
}

/** @param {Node} shown @param {Node} wanted */
function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown instanceof Element && wanted instanceof Element && shown.tagName === wanted.tagName) {
    for (const name of shown.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
    patchChildren(shown, wanted);
  } else {
    /** @type {ChildNode} */ (shown).replaceWith(wanted);
  }
}

/** @param {Element} shown @param {Element} wanted */
function patchChildren(shown, wanted) {
  const old = [...shown.childNodes];
  const fresh = [...wanted.childNodes];
  fresh.forEach((node, i) => (i < old.length ? patch(old[i], node) : shown.append(node)));
  old.slice(fresh.length).forEach(node => node.remove());
}

/**
 * Changes only what differs, so that a selection of text outlasts a refresh.
 * @param {string} id @param {Child[]} children
 */
export function show(id, ...children) {
  patchChildren(byId(id), element("div", ...children));
}
