// A list of pictures as a grid, a page at a time, over which one keyword can be accepted or rejected.

import { SELECTION, go, link, pick, remember } from "./address.js";
import { collection, get, idOf } from "./api.js";
import { inTurn, save } from "./changes.js";
import { button, counted, fill, h, iconButton, notice, quoted, toast } from "./dom.js";
import { LISTS, choice, filters, progress } from "./filters.js";
import { keywordsIn } from "./keywords.js";
import { tile } from "./tiles.js";

export const PAGE = 60;
const WHY_EMPTY = {
  list: "Drop in pictures, or name folders when you start the server: searchannot serve photos/",
  confirmed: "Accept a picture's keywords and confirm it, and it will appear here.",
};

function pager(query, page, total) {
  const pages = Math.ceil(total / PAGE);
  const turnTo = (number) => go(link("browse", { ...query, page: Math.min(Math.max(Math.round(number) || 1, 1), pages) }));
  const input = h("input", { type: "number", value: page, min: 1, max: pages, "aria-label": "Page", onchange: () => turnTo(Number(input.value)) });
  return (
    pages > 1 &&
    h(
      "nav.row.pager",
      { "aria-label": "Pages" },
      iconButton("previous", "Previous page", { disabled: page < 2, onclick: () => turnTo(page - 1) }),
      input,
      h("span.faint", {}, `of ${pages.toLocaleString("en")}`),
      iconButton("next", "Next page", { disabled: page >= pages, onclick: () => turnTo(page + 1) }),
    )
  );
}

function heading(query, listed) {
  const names = collection.images ? Object.keys(LISTS).filter((of) => (of === "all" ? query.q && collection.listed : of !== "list" || collection.listed)) : [];
  const tab = (of) => h("a", { href: link("browse", { of, q: query.q }), "aria-current": of === query.of }, LISTS[of]);
  const found = `${counted(listed.total, "picture")} ${listed.match === "meaning" ? "by likeness to" : "with"} `;
  return [
    h("h1", {}, query.q ? [found, h("q", { dir: "auto" }, query.q)] : counted(listed.total, "picture")),
    h("nav.tabs.wide", { "aria-label": "Lists" }, names.map(tab)),
    progress(listed),
    query.q && listed.can_match_meaning ? choice("Match", "match", query, { words: "By words", meaning: "By meaning" }) : null,
    filters(query),
  ];
}

export async function gridView(given) {
  const query = { of: collection.listed || !collection.images ? "list" : "collection", ...pick(given, SELECTION) };
  const [page, ticked] = [Math.max(Number(given.page) || 1, 1), new Set(history.state?.ticked)];
  const [head, body, buttons] = [h("header.row"), h("div.listing"), h("span.row")];
  const keyword = h("input", { placeholder: "Keyword", "aria-label": "Keyword for the selected pictures", oninput: update });
  const bar = h("div.bulk.row", {}, h("span.all"), keyword, buttons);
  let [listed, drawn, lastTicked, requests] = [null, null, 0, 0];

  function update() {
    const [chosen, all] = [listed.pictures.filter((card) => ticked.has(card.identity)), listed.pictures];
    remember({ ticked: [...ticked], typed: keyword.value });
    for (const box of body.querySelectorAll(".tick")) box.checked = ticked.has(box.value);
    const tickAll = () => tick(all, chosen.length < all.length);
    const decider = (label, verb) => button(`${label} for ${counted(chosen.length, "picture")}`, () => decide(verb, chosen), { class: verb, disabled: !chosen.length || !keywordsIn(keyword.value).length });
    fill(bar.firstChild, button(chosen.length < all.length ? `Select these ${all.length}` : "Select none", tickAll, { "data-key": "all" }));
    fill(buttons, decider("Accept", "accept"), decider("Reject", "reject"));
    bar.hidden = !all.length;
  }

  function tick(cards, on) {
    for (const { identity } of cards) ticked[on ? "add" : "delete"](identity);
    update();
  }

  function decide(verb, cards) {
    const [texts, address] = [keywordsIn(keyword.value), location.hash];
    const label = `${verb}ed ${quoted(texts)} for ${counted(cards.length, "picture")}`;
    tick(cards, false);
    inTurn(async () => {
      await save(cards.map((card) => ({ id: idOf(card), [verb]: texts })), { label, address }).finally(refresh);
      toast(`You ${label}. Z undoes that.`);
    });
  }

  function box(card, position) {
    const onclick = ({ target, shiftKey }) => {
      const [first, last] = [position, shiftKey ? lastTicked : position].sort((a, b) => a - b);
      lastTicked = position;
      tick(listed.pictures.slice(first, last + 1), target.checked);
    };
    return h("label.ticker", {}, h("input.tick", { type: "checkbox", value: card.identity, "aria-label": `Select ${card.name}`, "data-repeats": true, onclick }));
  }

  async function refresh() {
    const number = ++requests;
    const reply = await get("pictures", { ...query, start: (page - 1) * PAGE, count: PAGE });
    if (number !== requests || (drawn && !element.isConnected)) return;
    const { pictures, total, pending, match } = (listed = reply);
    const selection = { ...query, match };
    if (!head.contains(document.activeElement)) fill(head, heading(selection, listed));
    const state = JSON.stringify([pictures, total, pending > 0]);
    if (state === drawn) return;
    drawn = state;
    const why = total ? "The list is shorter now." : query.q ? "Try fewer words, or other ones." : query.status ? "None is left under this filter." : WHY_EMPTY[query.of];
    fill(
      body,
      pending > 0 && h("p.faint", {}, "Some pictures are still being read, so more may come."),
      pictures.length ? h("ul.grid", {}, pictures.map((card, position) => tile(card, selection, box(card, position)))) : notice("No pictures", h("p", {}, why)),
      pager(selection, page, total) || (page > 1 && h("a.further", { href: link("browse", query) }, "Go to the first page")),
    );
    if (element.isConnected) update();
  }

  const element = h("div.listing", {}, head, bar, body);
  await refresh();
  keyword.value = history.state?.typed ?? (listed.match === "words" ? (/[,;]/.test(query.q) ? `"${query.q}"` : query.q) : "");
  return { title: query.q ?? LISTS[query.of], element, refresh, follow: refresh, shown: update };
}
