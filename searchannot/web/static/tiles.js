// Pictures as tiles, in grids that lead to the review.

import { collection, imageAddress } from "./api.js";
import { h } from "./dom.js";
import { Sequence } from "./sequence.js";

const STATUSES = { decided: "In progress", confirmed: "Confirmed", failed: "Unreadable" };
const MISSING = "static/missing.svg";

/** Nothing, for a collection of vectors. */
export function picture(card, side, alt = "") {
  if (collection.takes === "vectors") return null;
  // The browser's own copy of a file needs no upload, and outlasts one.
  const src = card.file ? (card.address ??= URL.createObjectURL(card.file)) : imageAddress(card.id, side);
  const fallbacks = [card.file && card.id && imageAddress(card.id, side), MISSING].filter(Boolean);
  const onerror = ({ target }) => fallbacks.length && (target.src = fallbacks.shift());
  return h("img", { loading: "lazy", draggable: "false", alt, onerror, src });
}

export const badge = (status) => STATUSES[status] && h(`span.badge.${status}`, {}, STATUSES[status]);

/** The cards of a sequence from `start` to `stop`. */
export function grid(sequence, start = 0, stop = Infinity) {
  const tile = (card, step) =>
    h(
      "li",
      {},
      h(
        "a.tile",
        { href: sequence.linkTo(start + step), "data-key": card.id, onclick: () => (Sequence.open = sequence) },
        picture(card, 320),
        badge(card.status),
        card.origin === "mined" && card.score !== null && h("span.badge", { title: "Score" }, card.score.toFixed(2)),
        h("span.name", { title: card.name, dir: "auto" }, card.name),
        h("span.words", { dir: "auto" }, card.texts.join(" · ")),
      ),
    );
  return h("ul.grid", {}, sequence.cards.slice(start, stop).map(tile));
}
