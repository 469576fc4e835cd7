// Build elements. A string always becomes a text node, so crawled text is never read as markup.

export const $ = (selector) => document.querySelector(selector);

/** `h("a.big", {href, onclick, "--share": 0.5}, ...children)`. What is null or false is left out. */
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (value != null && (value !== false || key.startsWith("aria-"))) element.setAttribute(key, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/** Replace an element's children. The focus stays on whichever has the same `data-key`. */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...present(children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const ICONS = {
  yes: "m4 10.5 4 4 8-9",
  no: "m5 5 10 10M15 5 5 15",
  previous: "m12 4-6 6 6 6",
  next: "m8 4 6 6-6 6",
  more: "M10 4v12M4 10h12",
  less: "M4 10h12",
};

export function iconButton(name, label, properties) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 20 20");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return h(`button.icon.${name}`, { type: "button", "aria-label": label, title: label, ...properties }, svg);
}

export const button = (label, onclick, properties = {}) => h("button", { type: "button", onclick, ...properties }, label);

export const notice = (title, ...details) => h("div.notice", {}, h("h2", {}, title), details);

export const failure = (title, error, retry) =>
  h("div.notice.failed", { role: "alert" }, h("h2", {}, title), h("p", {}, error.message), button("Try again", retry));

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

let hiding;

export function toast(message, failed = false) {
  fill($("#toast"), h(failed ? "p.failed" : "p", {}, message));
  clearTimeout(hiding);
  hiding = setTimeout(() => fill($("#toast")), failed ? 8000 : 3000);
}
