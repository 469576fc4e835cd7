// The list of a picture's keywords, and the controls that decide on them.

import { button, counted, fill, h, iconButton } from "./dom.js";

function row(session, text) {
  const [state, score] = [session.stateOf(text), session.reasons.get(text)?.keyword.score];
  const isMined = score < 1;
  const decider = (icon, verb, label) =>
    iconButton(icon, `${label} ${text}`, {
      "aria-pressed": state === `${verb}ed`,
      "data-key": `${verb} ${text}`,
      onclick: () => {
        session.choose(text);
        session.toggle(verb, text);
      },
    });
  return h(
    `li.${state}`,
    { "--share": isMined ? score : 0, "aria-current": text === session.chosen },
    h(
      "button.keyword",
      { type: "button", "data-key": `choose ${text}`, onclick: () => session.choose(text) },
      h("span.text", { dir: "auto" }, text),
      h("span.score", { title: "A probability. The order also counts how telling a word is." }, isMined ? score.toFixed(2) : state),
    ),
    decider("yes", "accept", "Accept"),
    decider("no", "reject", "Reject"),
  );
}

function actions(session) {
  const { accepted, confirmed_as: confirmed } = session.decisions;
  const undecided = session.rows.some((text) => session.stateOf(text) === "open");
  const keywords = counted(accepted.length, "accepted keyword");
  return [
    h(
      "div.row",
      {},
      button(confirmed ? "Withdraw" : "Confirm", () => session.toggleConfirmed(), {
        class: confirmed ? "wide" : "wide primary",
        disabled: !accepted.length,
        "data-key": "confirm",
      }),
      button("Accept the rest", () => session.acceptRest(), { disabled: !undecided, "data-key": "rest" }),
      button("Undo", () => session.undo(), { disabled: !session.history.length, "data-key": "undo" }),
    ),
    h(
      "p.faint.hint",
      {},
      confirmed
        ? `In the collection, with ${keywords}.`
        : accepted.length
          ? "Saved. Confirm it to help later queries."
          : ["Accept with ", h("kbd", {}, "A"), ", reject with ", h("kbd", {}, "X"), ", confirm with ", h("kbd", {}, "C")],
    ),
  ];
}

export function keywordPanel(session) {
  const [list, foot] = [h("ol.keywords", { "aria-label": "Keywords" }), h("div")];
  const input = h("input", { id: "add", placeholder: "Add keywords", "aria-label": "Add keywords", autocomplete: "off" });
  const onsubmit = async (event) => {
    event.preventDefault();
    const typed = input.value;
    const texts = typed.split(/[,;]/).filter((text) => text.trim());
    input.value = "";
    if (texts.length && !(await session.add(texts))) input.value ||= typed;
  };
  return {
    element: h("div.deciding", {}, list, h("form.row", { onsubmit }, input, h("button", {}, "Add")), foot),
    update() {
      const none = !session.rows.length && h("li.faint", {}, "The neighbours have no words to offer. Add your own.");
      fill(list, none || session.rows.map((text) => row(session, text)));
      fill(foot, actions(session));
    },
  };
}
