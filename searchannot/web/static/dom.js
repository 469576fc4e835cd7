// Build elements. A string always becomes a text node, so crawled text is never read as markup.

export const $ = (selector) => document.querySelector(selector);

/**
 * `h("a.big", {href, onclick, "--share": 0.5}, ...children)`. What is null or false is left out.
 * A double click counts as one, so that it does not undo itself, unless the element has `data-repeats`.
 */
export function h(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key === "onclick") element.addEventListener("click", (event) => (event.detail > 1 && !properties["data-repeats"]) || value(event));
    else if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (value != null && (value !== false || key.startsWith("aria-"))) element.setAttribute(key, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

function keepingFocus(element, change) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  change();
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Replace an element's children. The focus stays on whichever has the same `data-key`. */
export const fill = (element, ...children) => keepingFocus(element, () => element.replaceChildren(...present(children)));

/**
 * Like `fill`, but a child that looks the same stays, since a button that is replaced while pressed gets no click.
 * So its handlers must rest on nothing that it does not show.
 */
export function patch(element, ...children) {
  const [old, wanted] = [[...element.childNodes], [...h("div", {}, children).childNodes]];
  keepingFocus(element, () => {
    for (const [position, child] of old.entries()) {
      if (position >= wanted.length) child.remove();
      else if (!child.isEqualNode(wanted[position])) child.replaceWith(wanted[position]);
    }
    element.append(...wanted.slice(old.length));
  });
}

const ICONS = {
  yes: "m4 10.5 4 4 8-9",
  no: "m5 5 10 10M15 5 5 15",
  previous: "m12 4-6 6 6 6",
  next: "m8 4 6 6-6 6",
  more: "M10 4v12M4 10h12",
  less: "M4 10h12",
  undo: "M7 4 3 8l4 4M3 8h9a4 4 0 0 1 0 8H9",
  redo: "m13 4 4 4-4 4M17 8H8a4 4 0 0 0 0 8h3",
  enlarge: "M12 3h5v5M17 3l-5 5M8 17H3v-5M3 17l5-5",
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

/** Show a dialog, which goes when it is closed. */
export function showDialog(name, ...children) {
  const dialog = h(name, { onclose: () => dialog.remove() }, children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const quoted = (texts) => (texts.length > 3 ? counted(texts.length, "keyword") : texts.map((text) => `“${text}”`).join(", "));

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

let hiding;

export function toast(message, failed = false) {
  fill($("#toast"), h(failed ? "p.failed" : "p", {}, message));
  clearTimeout(hiding);
  hiding = setTimeout(() => fill($("#toast")), failed ? 8000 : 4000);
}
