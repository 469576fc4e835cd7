// The views that list things. Each gives an `element`, a `title` and perhaps a way to `refresh` it.

import { collection, get } from "./api.js";
import { $, button, counted, fill, h, notice } from "./dom.js";
import { findLink, link } from "./routes.js";
import { Sequence } from "./sequence.js";
import { grid } from "./tiles.js";

const PAGE = 48;
const LISTS = {
  collection: ["Collection", "The collection is empty."],
  list: ["To review", "Name folders or batch results when you start the server: searchannot serve photos/ -c DIR"],
  confirmed: ["Confirmed", "Accept a picture's keywords and confirm it, and it will appear here."],
};
const ORIGINS = { curator: "Given by a curator", text: "In their own text", mined: "Mined from their neighbours" };

const waitingNote = (pending) => pending > 0 && h("p.faint", {}, `Still reading ${counted(pending, "picture")} to review.`);

/** A view that `draw` makes, and makes again when the collection changes. */
async function drawn(title, draw) {
  const view = { title, element: h("div.listing"), refresh: async () => fill(view.element, await draw(view)) };
  await view.refresh();
  return view;
}

export function startView() {
  return drawn("", async () => {
    const [some, vectors] = [new Sequence([], "collection"), collection.takes === "vectors"];
    await some.reach(0);
    return [
      h(
        "div.notice.drop",
        {},
        h("img", { src: "static/icon.svg", alt: "", width: 48, height: 48 }),
        h("h1", {}, vectors ? "Drop in a vector" : "Drop in a picture"),
        h("p", {}, vectors ? "This collection holds vectors made elsewhere, so it takes .npy files of one vector each." : "See its keywords, and the similar pictures that they come from. Nothing joins the collection until you confirm it."),
        h("div.row", {}, button("Choose files", () => $("#files").click(), { class: "primary" }), button("Choose a folder", () => $("#folder").click())),
      ),
      h("h2", {}, "Or try one from the collection"),
      grid(some, 0, 12),
    ];
  });
}

export function browseView({ of }) {
  let shown = PAGE;
  if (!Object.hasOwn(LISTS, of)) of = "collection";
  return drawn(LISTS[of][0], async (view) => {
    const sequence = new Sequence([], of);
    await sequence.reach(shown);
    view.unfinished = sequence.pending > 0;
    const tab = ([name, [title]]) => h("a", { href: link("browse", { of: name }), "aria-current": name === of }, title);
    const more = () => view.refresh((shown += PAGE));
    return [
      h("header.row", {}, h("nav.tabs.wide", { "aria-label": "Lists" }, Object.entries(LISTS).map(tab)), h("span.faint", {}, counted(sequence.total, "picture"))),
      waitingNote(sequence.pending),
      sequence.cards.length || sequence.pending ? grid(sequence, 0, shown) : notice("Nothing here yet", h("p", {}, LISTS[of][1])),
      sequence.cards.length > shown && button("Show more", more, { class: "further", "data-key": "more" }),
    ];
  });
}

export function findView({ keyword = "" }) {
  let top = 14;
  return drawn(keyword, async (view) => {
    const { hits, pending } = await get("find", { keyword, top });
    const [sequence, origins] = [new Sequence(hits), [...Map.groupBy(hits, (hit) => hit.origin)]];
    view.unfinished = pending > 0;
    const section = ([origin, same]) => {
      const start = hits.indexOf(same[0]);
      const count = h("span.faint", {}, ` ${same.length}${same.length < top ? "" : "+"}`);
      const widen = () => view.refresh((top = Math.min(500, 4 * top)));
      const more = same.length === top && top < 500 && button("Show more", widen, { "data-key": origin });
      const heading = h("header.row", {}, h("h2.wide", {}, ORIGINS[origin], count), more);
      return h("section", { "data-origin": origin }, heading, grid(sequence, start, start + same.length));
    };
    return [
      h("h1", {}, "Pictures with ", h("q", { dir: "auto" }, keyword)),
      waitingNote(pending),
      hits.length ? origins.map(section) : notice("No picture has that keyword", h("p", {}, "The ", h("a", { href: link("concepts") }, "concepts"), " list the words that this collection uses.")),
    ];
  });
}

export async function conceptsView() {
  const concepts = await get("concepts");
  const [list, filter] = [h("div"), h("input", { type: "search", placeholder: "Filter by keyword", "aria-label": "Filter by keyword" })];
  const draw = () => {
    const sought = filter.value.trim().toLowerCase();
    const matches = (keyword) => keyword.toLowerCase().includes(sought);
    const chip = (keyword) => h(sought && matches(keyword) ? "a.chip.match" : "a.chip", { href: findLink(keyword), dir: "auto" }, keyword);
    const card = ({ name, keywords, uses }) =>
      h("li.card", {}, h("h2", { dir: "auto" }, name, h("span.faint", {}, ` ${counted(uses, "use")}`)), h("p.chips", {}, keywords.map(chip)));
    const shown = concepts.filter((concept) => concept.keywords.some(matches));
    const reason = concepts.length ? "None has that keyword." : "The collection has too few recurring keywords to group.";
    fill(list, shown.length ? h("ul.concepts", {}, shown.map(card)) : notice("No concepts", h("p", {}, reason)));
  };
  filter.addEventListener("input", draw);
  draw();
  const about = h("span.faint.wide", {}, `${counted(concepts.length, "group")} of keywords, through which P2 spreads votes.`);
  return { title: "Concepts", element: h("div.listing", {}, h("header.row", {}, h("h1", {}, "Concepts"), about, filter), list) };
}
