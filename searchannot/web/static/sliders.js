// For those who ask: the chosen keyword's shares of P1 and P2, the sliders for λ, ω and the page budget, and the cost.

import { TUNING, amend, parsed, pick } from "./address.js";
import { collection } from "./api.js";
import { button, counted, fill, h } from "./dom.js";
import { chips } from "./reason.js";

const SETTLING_MILLISECONDS = 120;

function specifications() {
  const mostPages = Math.max(2, Math.min(2 * collection.index_pages, 16 * collection.io_budget), collection.io_budget);
  const share = { step: 0.01, max: 1, toSlider: Number, toValue: Number, text: (value) => value.toFixed(2) };
  return [
    { ...share, option: "similarity_cutoff", label: "λ cutoff", min: 0.01, about: "Higher mines only the most similar neighbours." },
    { ...share, option: "omega", label: "ω mix", min: 0, about: "1 counts only P1, the votes; 0 only P2, the concepts." },
    {
      option: "io_budget",
      label: "Page budget",
      about: "The most index pages that the search may read.",
      // A budget matters by its ratio, so its scale is logarithmic.
      ...{ min: 0, max: 100, step: 1 },
      toSlider: (pages) => (100 * Math.log(pages)) / Math.log(mostPages),
      toValue: (position) => Math.round(mostPages ** (position / 100)),
      text: (pages) => pages.toLocaleString("en"),
    },
  ];
}

function slider({ option, label, about, min, max, step, toSlider, toValue, text }) {
  const [input, output] = [h("input", { type: "range", name: option, min, max, step }), h("b")];
  let waiting = null;
  const show = (value) => {
    fill(output, text(value));
    input.setAttribute("aria-valuetext", text(value));
  };
  input.addEventListener("input", () => {
    show(toValue(input.value));
    clearTimeout(waiting);
    waiting = setTimeout(() => {
      waiting = null;
      if (input.isConnected) amend({ [option]: toValue(input.value) });
    }, SETTLING_MILLISECONDS);
  });
  return {
    element: h("label", { title: about }, h("span", {}, label), output, input),
    update(query) {
      const value = Number(query[option] ?? collection[option]);
      if (waiting) return;
      if (toValue(input.value) !== value) input.value = toSlider(value);
      show(value);
    },
  };
}

function shares({ reasons }, chosen) {
  if (!Object.hasOwn(reasons, chosen)) return null;
  const [{ keyword, words, related }, most] = [reasons[chosen], Math.max(...Object.values(reasons).flatMap(({ keyword }) => [keyword.p1, keyword.p2]))];
  const share = (name, meaning, value) =>
    h("div.share", { "--share": most ? value / most : 0 }, h("span", {}, h("b", {}, name), h("span.faint", {}, ` ${meaning}`)), h("b", {}, `${(100 * value).toFixed(1)}%`));
  return [
    share("P1", "of the neighbours' votes", keyword.p1),
    share("P2", "once spread by concept", keyword.p2),
    words.length > 0 && h("p.chips", {}, h("span.faint", {}, "Written as"), chips(words)),
    related.length > 0 && h("p.chips", {}, h("span.faint", {}, "In its concept"), chips(related)),
  ];
}

export function methodPanel() {
  const [sliders, facts, cost, note] = [specifications().map(slider), h("div.facts"), h("p.faint"), h("span.badge")];
  const restore = button("Reset", () => amend(Object.fromEntries(TUNING.map((option) => [option, null]))));
  const element = h(
    "details.card.method",
    { open: localStorage.getItem("method") === "true", ontoggle: () => localStorage.setItem("method", element.open) },
    h("summary", {}, "Scores and search settings ", note),
    h("div.sliders", {}, facts, sliders.map((one) => one.element), cost, restore),
  );
  return {
    element,
    update({ sheet, chosen }) {
      const { query } = parsed();
      note.hidden = restore.disabled = !Object.keys(pick(query, TUNING)).length;
      fill(note, "changed");
      for (const one of sliders) one.update(query);
      fill(facts, sheet && shares(sheet, chosen));
      const pages = sheet?.search?.pages;
      fill(cost, pages && ["Read ", h("b", { id: "pages" }, counted(pages.vectors, "page")), ` + ${pages.text} of text. Mined `, h("b", { id: "mined" }, counted(sheet.mined, "neighbour")), "."]);
    },
  };
}
