// Pictures as images and as tiles.

import { link } from "./address.js";
import { collection, idOf, urlOf } from "./api.js";
import { h } from "./dom.js";

const STATUSES = { decided: "In progress", done: "Done", confirmed: "Confirmed", failed: "Unreadable" };
const MISSING = "static/missing.svg";

/** Nothing, for a collection of vectors. */
export function picture(id, side, properties = {}) {
  if (collection.takes === "vectors") return null;
  const onerror = ({ target }) => target.src.endsWith(MISSING) || (target.src = MISSING);
  return h("img", { loading: "lazy", draggable: "false", alt: "", onerror, ...properties, src: urlOf("image", { id, side }) });
}

export const badge = (status) => STATUSES[status] && h(`span.badge.${status}`, {}, STATUSES[status]);

/** A card's tile, which leads to its review within the list that `selection` chooses. */
export function tile(card, selection, extra = null) {
  const word = (text, position) => [position > 0 && " · ", card.accepted.includes(text) ? h("b", {}, text) : text];
  return h(
    "li",
    { "data-origin": card.origin },
    h(
      "a.tile",
      { href: link("review", { id: idOf(card), ...selection }), "data-key": card.identity },
      picture(idOf(card), 320),
      h("span.badges", {}, badge(card.status), card.origin === "mined" && card.score > 0 && h("span.badge.plain", { title: "The suggestion's score" }, card.score.toFixed(2))),
      h("span.name", { title: card.name, dir: "auto" }, card.name),
      h("span.words", { dir: "auto" }, card.texts.map(word)),
    ),
    extra,
  );
}
