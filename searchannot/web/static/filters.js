// What the grid and the review share: the names of lists, their filters, and how much of one is done.

import { amend } from "./address.js";
import { counted, h } from "./dom.js";

export const LISTS = { all: "Everything", list: "To review", collection: "Collection", confirmed: "Confirmed" };

export function choice(label, name, query, options) {
  const option = ([value, text]) => h("option", { value, selected: value === (query[name] ?? "") }, text);
  const onchange = ({ target }) => {
    target.blur(); // Otherwise the next arrow key would change it again.
    amend({ [name]: target.value, page: null });
  };
  return h("select", { "aria-label": label, onchange }, Object.entries(options).map(option));
}

export const filters = (query) => [
  choice("Show", "status", query, { "": "All", undecided: "Undecided", done: "Done" }),
  query.of === "list" && query.match !== "meaning" && choice("Order", "order", query, { "": query.q ? "Best match first" : "By name", uncertain: "Least certain first" }),
];

export function progress({ done, undecided, pending }) {
  const total = done + undecided;
  return h(
    "span.progress",
    { "--share": total ? done / total : 0, title: pending ? `Still reading ${counted(pending, "picture")}` : null },
    `${done.toLocaleString("en")} of ${total.toLocaleString("en")} done`,
  );
}
