// The sliders for λ, ω and the page budget, and the pages that the last query read.

import { collection } from "./api.js";
import { button, counted, fill, h } from "./dom.js";

/** The options that differ from the collection's own. They carry over from picture to picture. */
export const tuning = {};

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

export function sliderPanel(session) {
  let waiting;
  const sliders = specifications().map(({ option, label, about, min, max, step, toSlider, toValue, text }) => {
    const [input, output] = [h("input", { type: "range", name: option, min, max, step }), h("b")];
    const value = () => tuning[option] ?? collection[option];
    const show = () => {
      fill(output, text(value()));
      input.setAttribute("aria-valuetext", text(value()));
    };
    const reset = () => {
      input.value = toSlider(value());
      show();
    };
    input.addEventListener("input", () => {
      tuning[option] = toValue(input.value);
      show();
      clearTimeout(waiting);
      waiting = setTimeout(() => session.load(), 40);
    });
    reset();
    return { reset, element: h("label", { title: about }, h("span", {}, label), output, input) };
  });
  const cost = h("p.cost");
  const restore = button("Reset", () => {
    for (const option of Object.keys(tuning)) delete tuning[option];
    for (const slider of sliders) slider.reset();
    session.load();
  });
  return {
    element: h("section.card.sliders", { "aria-label": "Search settings" }, sliders.map((slider) => slider.element), cost, restore),
    update() {
      const { pages, mined } = session.explanation;
      restore.disabled = !Object.keys(tuning).length;
      fill(
        cost,
        h("span", {}, "Read ", h("b", { id: "pages" }, counted(pages.vectors, "page")), ` + ${pages.text.toLocaleString("en")} of text`),
        h("span", {}, "Mined ", h("b", { id: "mined" }, counted(mined, "neighbour"))),
      );
    },
  };
}
