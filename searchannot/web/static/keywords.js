// The list of a picture's keywords, and the controls that decide on them.

import { collection } from "./api.js";
import { button, h, iconButton, patch, quoted, toast } from "./dom.js";
import { add, choose, decideOn, decideRest, move, setConfirmed, store } from "./store.js";

const BASES = {
  written: "as in the batch result",
  trial: "under your settings",
};

/** Commas and semicolons part keywords, except within quotes. */
export const keywordsIn = (typed) => [...typed.matchAll(/\s*(?:["“]([^"”]+)["”]\s*(?=[,;]|$)|([^,;]+))/g)].map((match) => (match[1] ?? match[2]).trim()).filter(Boolean);

export const nextUndecided = () => move((around) => around.next_undecided, "No other picture is undecided.");

const hint = () => h("span.faint", {}, h("kbd", {}, "A"), " accept ", h("kbd", {}, "X"), " reject");

function row({ text, state, score, origin, new: isNew }) {
  const decider = (icon, verb, label) =>
    iconButton(icon, `${label} ${text}`, {
      "aria-pressed": state === `${verb}ed`,
      "data-key": `${verb} ${text}`,
      onclick: () => decideOn(text, verb, { toggles: true }) && choose(text),
    });
  const isSuggested = origin !== "curator" && score !== null;
  return h(
    `li.${state}`,
    { "--share": isSuggested ? score : 0, "aria-current": text === store.chosen },
    h(
      "button.keyword",
      { type: "button", "data-key": `choose ${text}`, title: state === "covered" ? "Left out, since it has a rejected keyword in it" : null, onclick: () => choose(text) },
      h("span.text", { dir: "auto" }, text),
      isNew && h("span.badge", { title: "The picture's own text lacks it" }, "new"),
      h("span.score", { title: "The probability that it is right" }, isSuggested ? score.toFixed(2) : origin === "curator" && state === "accepted" ? "added" : ""),
    ),
    decider("yes", "accept", "Accept"),
    decider("no", "reject", "Reject"),
  );
}

/** The box is made once and never hidden, so that what is typed while a picture loads goes into it. */
export function keywordPanel() {
  const [head, list, parts, foot] = [h("header.row"), h("ol.keywords", { "aria-label": "Keywords" }), h("p.parts.faint"), h("div.actions")];
  const input = h("input", { id: "add", placeholder: "Add keywords (N)", "aria-label": "Add keywords", autocomplete: "off", oninput: update });
  /** By picture: what was left in the box. It must not follow the curator to another picture. */
  const unsent = new Map();
  let [owner, scrolledTo] = [null, null];

  /** What could not be saved goes back into the box. */
  async function submit(action, texts = keywordsIn(input.value)) {
    const [typed, id] = [input.value, store.id];
    input.value = "";
    update();
    const isSaved = await action(texts);
    if (!isSaved && id === store.id) input.value ||= typed;
    update();
    if (isSaved && texts.length) list.lastElementChild?.scrollIntoView({ block: "nearest" });
  }

  /** The focus goes back from a button to the box, or the next word's letters would be taken for keys that decide. */
  function addTyped(texts) {
    input.focus();
    if (input.value.trim()) submit(add, texts);
  }

  const confirm = () => collection.images && submit((texts) => setConfirmed(true, texts));

  function setAside() {
    if (owner) unsent.set(owner, input.value);
    if (input.value.trim()) toast(`${quoted([input.value])} was still in the box, and is not added.`, true);
    [input.value, owner] = ["", null];
  }

  function actions({ rows, status }) {
    const [isOpen, isConfirmed] = [rows.some(({ state }) => state === "open"), status === "confirmed"];
    const canConfirm = rows.some(({ state }) => state === "accepted") || input.value.trim();
    return [
      button("Accept the rest", () => decideRest("accept"), { disabled: !isOpen, title: "Shift+A", "data-key": "accept rest" }),
      button("Reject the rest", () => decideRest("reject"), { disabled: !isOpen, title: "Shift+X", "data-key": "reject rest" }),
      collection.images > 0 && button(isConfirmed ? "Confirmed" : "Confirm", confirm, { disabled: isConfirmed || !canConfirm, title: "Add it to the collection, to help keyword similar pictures (C)" }),
      store.around && button("Next undecided", nextUndecided, { class: isOpen && !isConfirmed ? null : "primary", disabled: !store.around.next_undecided, title: "U", "data-repeats": true, "data-key": "undecided" }),
    ];
  }

  function update() {
    const { sheet, chosen } = store;
    if (owner && owner !== store.id) setAside();
    if (sheet && !owner && !store.moves) [owner, input.value] = [sheet.id, input.value || (unsent.get(sheet.id) ?? "")];
    const texts = keywordsIn(input.value);
    patch(parts, texts.length > 1 && [`Adds ${quoted(texts)}. `, button("Add as one", () => addTyped([input.value]), { class: "link", title: "Shift+Enter" })]);
    const withdraw = sheet?.status === "confirmed" && button("Withdraw", () => setConfirmed(false), { class: "link", title: "Take it out of the collection (Shift+C)" });
    patch(head, h("h2", {}, "Keywords"), h("span.faint.wide", {}, BASES[sheet?.basis]), withdraw || (!BASES[sheet?.basis] && hint()));
    patch(list, sheet && (sheet.rows.length ? sheet.rows.map(row) : h("li.faint.none", {}, sheet.error ? "None." : "No keyword is likely enough. Add your own.")));
    patch(foot, actions(sheet ?? { rows: [] }));
    if (scrolledTo !== (scrolledTo = `${sheet?.id} ${chosen}`)) list.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    if (input.value.trim()) addTyped(event.shiftKey ? [input.value] : undefined);
    else input.blur();
  });
  store.addEventListener("leaving", setAside);
  const adding = h("div.row.adding", {}, input, button("Add", () => addTyped()));
  return { element: h("section.card.deciding", {}, head, list, adding, parts, foot), focus: () => input.focus(), confirm, update };
}
