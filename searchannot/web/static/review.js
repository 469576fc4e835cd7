// The review of one picture, within a sequence to step through.

import { counted, failure, fill, h, iconButton } from "./dom.js";
import { keywordPanel } from "./keywords.js";
import { neighbourPanel } from "./neighbours.js";
import { reasonPanel } from "./reason.js";
import { Session } from "./session.js";
import { sliderPanel, tuning } from "./sliders.js";
import { badge, picture } from "./tiles.js";

const STRIP = 9;

function stepper(sequence, step) {
  const { cards, place, card, total } = sequence;
  const start = Math.max(0, Math.min(place - (STRIP >> 1), cards.length - STRIP));
  const frame = (other, offset) =>
    h(
      "a",
      { href: sequence.linkTo(start + offset), title: other.name, "aria-label": other.name, "aria-current": other === card, "data-status": other.status },
      picture(other, 96) ?? String(start + offset + 1),
    );
  return [
    h("h1", { title: card.name, dir: "auto" }, card.name),
    badge(card.status),
    total > 1 && [
      h("nav.strip", { "aria-label": "Pictures" }, cards.slice(start, start + STRIP).map(frame)),
      iconButton("previous", "Previous picture", { disabled: !place, "data-key": "previous", onclick: () => step(-1) }),
      h("span.place", { title: counted(total, "picture") }, `${(place + 1).toLocaleString("en")} of ${total.toLocaleString("en")}`),
      iconButton("next", "Next picture", { disabled: place + 1 >= total, "data-key": "next", onclick: () => step(1) }),
    ],
  ];
}

export function reviewView(sequence) {
  const { card } = sequence;
  const session = new Session(card, tuning, update);
  const [keywords, sliders] = [keywordPanel(session), sliderPanel(session)];
  const [head, figure, problem] = [h("header.stepper"), h("figure"), h("div.trouble")];
  const [why, near] = [h("section.card.why", { "aria-label": "Why" }), h("section.card.near", { "aria-label": "Neighbours" })];
  const detail = h("div.detail", {}, why, sliders.element, near);
  const element = h("div.review", {}, head, h("section.card.subject", {}, figure, keywords.element), problem, detail);

  async function step(by) {
    await sequence.reach(sequence.place + by).catch(() => {}); // The banner tells of a server that is gone.
    if (sequence.cards[sequence.place + by]) location.hash = sequence.linkTo((sequence.place += by));
  }

  function update() {
    const { explanation, error, busy } = session;
    element.setAttribute("aria-busy", busy);
    fill(head, stepper(sequence, step));
    const recorded = !explanation && card.texts?.length > 0 && h("p.faint", {}, `Listed with: ${card.texts.join(", ")}`);
    fill(problem, error && [failure("No keywords for this picture", error, () => session.load()), recorded]);
    keywords.element.hidden = detail.hidden = !explanation || Boolean(error);
    if (!explanation) return;
    keywords.update();
    sliders.update();
    fill(why, reasonPanel(session));
    fill(near, neighbourPanel(session));
  }

  // Keys must not decide on keywords that cannot be seen.
  const whenShown = (action) => () => keywords.element.hidden || action();
  const move = (by) => {
    session.step(by);
    element.querySelector(".keywords [aria-current=true] .keyword")?.focus();
  };
  const decide = (verb) => {
    session.toggle(verb, session.chosen);
    move(1);
  };
  fill(figure, picture(card, 1024, "The picture under review"));
  session.load();
  sequence.reach(sequence.place + STRIP).then(update, () => {});
  return {
    element,
    title: card.name,
    refresh: () => session.load({ steady: true }),
    keys: {
      ArrowLeft: () => step(-1),
      ArrowRight: () => step(1),
      ArrowUp: whenShown(() => move(-1)),
      ArrowDown: whenShown(() => move(1)),
      a: whenShown(() => decide("accept")),
      x: whenShown(() => decide("reject")),
      A: whenShown(() => session.acceptRest()),
      c: whenShown(() => session.toggleConfirmed()),
      z: whenShown(() => session.undo()),
      n: () => element.querySelector("#add").focus(),
    },
  };
}
