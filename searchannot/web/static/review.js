// The review of one picture, within a list to step through. It shows the store, and holds nothing of its own.

import { SELECTION, go, link, parsed, pick } from "./address.js";
import { collection, idOf } from "./api.js";
import { failure, fill, h, iconButton, patch, showDialog } from "./dom.js";
import { LISTS, filters, progress } from "./filters.js";
import { PAGE } from "./grid.js";
import { keywordPanel, nextUndecided } from "./keywords.js";
import { neighbourPanel } from "./neighbours.js";
import { reasonPanel } from "./reason.js";
import { methodPanel } from "./sliders.js";
import { chooseBy, decideOn, decideRest, leave, linkTo, locate, move, open, setConfirmed, store } from "./store.js";
import { badge, picture } from "./tiles.js";

const previous = () => move((around) => around.before.at(-1));
const next = () => move((around) => around.after[0], "That was the last picture.");

const gridLink = () => link("browse", { ...pick(parsed().query, SELECTION), page: Math.floor((store.around?.position ?? 0) / PAGE) + 1 });

function listBar(query) {
  const name = query.q ? ["Search ", h("q", { dir: "auto" }, query.q)] : LISTS[query.of];
  return [h("a.back", { href: gridLink(), title: "See them as a grid (G)" }, "▦ ", name), filters(query)];
}

function stepper(around) {
  const { before, picture: own, after, position, total } = around;
  const frame = (card) => {
    const onclick = (event) => {
      event.preventDefault();
      move(() => card);
    };
    const properties = { href: linkTo(card), title: card.name, "aria-label": card.name, "aria-current": card === own, "data-status": card.status };
    return h("a", { ...properties, "data-repeats": true, onclick }, picture(idOf(card), 96));
  };
  return [
    iconButton("previous", "Previous picture", { disabled: !before.length, "data-key": "previous", "data-repeats": true, onclick: previous }),
    h("nav.strip", { "aria-label": "Pictures" }, [...before, own, ...after].filter(Boolean).map(frame)),
    iconButton("next", "Next picture", { disabled: !after.length, "data-key": "next", "data-repeats": true, onclick: next }),
    h("span.position", {}, own && total > 0 && `${Math.min(position + 1, total).toLocaleString("en")} of ${total.toLocaleString("en")}`),
  ];
}

/** A click goes between the whole picture and its own pixels, round the point that was clicked. */
function enlarge() {
  if (!store.sheet?.image) return;
  const onclick = ({ target, offsetX, offsetY }) => {
    const [x, y] = [offsetX / target.clientWidth, offsetY / target.clientHeight];
    if (viewer.classList.toggle("zoomed")) viewer.scrollTo(x * target.clientWidth - innerWidth / 2, y * target.clientHeight - innerHeight / 2);
  };
  const image = picture(store.id, 4096, { alt: store.sheet.name, loading: "eager", onclick });
  const viewer = showDialog("dialog.viewer", image, iconButton("no", "Close", { onclick: () => viewer.close() }));
  viewer.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.key === "f") viewer.close();
  });
}

function caption({ texts, unsupported, error }) {
  return [
    error && h("p.problem", { role: "alert" }, error),
    texts.length > 0 && h("p.own", { dir: "auto", title: texts.join("\n") }, h("span.faint", {}, "Its own text "), texts.join(" · ")),
    unsupported.length > 0 && h("p", {}, h("span.faint", {}, "Not supported by similar pictures "), unsupported.join(", ")),
  ];
}

/** Fill an element only if what it rests on has changed, so that its images and scroll position stay. */
function whenChanged(element) {
  let last = [];
  return (inputs, draw) => {
    if (inputs.length !== last.length || inputs.some((input, position) => input !== last[position])) fill(element, draw());
    last = inputs;
  };
}

function build() {
  const [keywords, method] = [keywordPanel(), methodPanel()];
  const [title, list, done, steps] = [h("div.row.title"), h("div.row"), h("div"), h("div.steps")];
  const [figure, notes] = [h("figure", { onclick: ({ target }) => target.matches("img") && enlarge() }), h("div.notes")];
  const [why, near] = [h("section.card.why", { "aria-label": "Why" }), h("section.card.near", { "aria-label": "Neighbours" })];
  const aside = h("aside", {}, why, method.element, near);
  const element = h("div.review", {}, h("header.bar", {}, title, done, list), h("div.stage", {}, figure, notes, steps), keywords.element, aside);
  const [drawList, drawFigure, drawWhy, drawNear] = [list, figure, why, near].map(whenChanged);

  function update() {
    const [{ sheet, around, error, busy, chosen }, { query }] = [store, parsed()];
    if (!store.id) return;
    element.setAttribute("aria-busy", busy);
    if (sheet) document.title = `${sheet.name} · searchannot`;
    fill(title, sheet && [h("h1", { title: sheet.name, dir: "auto" }, sheet.name), badge(sheet.status)]);
    fill(done, around && progress(around));
    drawList([gridLink(), query.of], () => query.of && listBar(query));
    patch(steps, around && stepper(around));
    drawFigure([sheet?.image, error], () =>
      error ? failure("Cannot show this picture", error, open) : sheet?.image && [sheet.image, iconButton("enlarge", "Enlarge (F)", { onclick: enlarge })],
    );
    fill(notes, sheet && caption(sheet));
    keywords.update();
    aside.hidden = !collection.images;
    method.update(store);
    drawWhy([sheet, chosen], () => sheet && reasonPanel(store));
    const redraw = () => fill(near, neighbourPanel(sheet.search, redraw));
    drawNear([sheet], () => sheet?.search && neighbourPanel(sheet.search, redraw));
  }

  const decide = (verb) => decideOn(store.chosen, verb) && verb !== "undo" && chooseBy(1);
  store.addEventListener("change", update);
  return {
    element,
    leave,
    // After a restart, the picture may not have been listed yet.
    follow: () => (store.error?.status === 404 ? open() : locate()),
    refresh: open,
    keys: {
      ArrowLeft: previous,
      ArrowRight: next,
      ArrowUp: () => chooseBy(-1),
      ArrowDown: () => chooseBy(1),
      u: nextUndecided,
      a: () => decide("accept"),
      x: () => decide("reject"),
      Backspace: () => decide("undo"),
      A: () => decideRest("accept"),
      X: () => decideRest("reject"),
      c: keywords.confirm,
      C: () => setConfirmed(false),
      n: keywords.focus,
      f: enlarge,
      g: () => go(gridLink()),
    },
  };
}

let view;

/** There is one, which takes keys at once, while its picture is still on the way. */
export function reviewView() {
  view ??= build();
  open();
  return view;
}
