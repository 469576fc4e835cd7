// The review of one picture: its keywords, the feedback on its neighbours, and the decisions on it.

import { postAbout } from "./api.js";
import { toast } from "./dom.js";

const NEIGHBOURS = 24;

/** What takes one change back, and leaves alone whatever others decide meanwhile. */
function inverse(change, before, after) {
  const lost = (state) => before[state].filter((text) => !after[state].includes(text));
  const gained = (verb) => (change[verb] ?? []).filter((text) => !before[`${verb}ed`].includes(text));
  const withdrawn = before.confirmed_as && !after.confirmed_as;
  const confirm = withdrawn ? true : change.confirm && !before.confirmed_as ? false : null;
  return { undo: [...gained("accept"), ...gained("reject")], accept: lost("accepted"), reject: lost("rejected"), confirm };
}

export class Session {
  explanation = null;
  error = null;
  busy = false;
  decisions = { accepted: [], rejected: [], confirmed_as: null };
  /** The keywords in the order shown, and the one chosen. */
  rows = [];
  chosen = null;
  /** By keyword. That of a decided one stays, so that its score and evidence can still be seen. */
  reasons = new Map();
  /** By id: {neighbour, relevant}. */
  marks = new Map();
  #requests = 0;
  #saving = Promise.resolve();

  /** `tuning` holds the sliders' options. `changed` is called whenever there is something new to show. */
  constructor(card, tuning, changed) {
    // The history holds the change that undoes each of ours. It stays with the card, for when one steps back.
    Object.assign(this, { card, tuning, changed, history: (card.history ??= []) });
  }

  stateOf(text) {
    return ["accepted", "rejected"].find((state) => this.decisions[state].includes(text)) ?? "open";
  }

  /** With `steady`, the keywords keep their places, so that none moves from under the pointer. */
  async load({ steady = false } = {}) {
    const number = ++this.#requests;
    const marked = (relevant) => [...this.marks].filter(([, mark]) => mark.relevant === relevant).map(([id]) => id);
    const body = { neighbours: NEIGHBOURS, relevant: marked(true), irrelevant: marked(false), ...this.tuning };
    this.busy = true;
    this.changed();
    const result = await postAbout(this.card, "explain", body).catch((error) => error);
    if (number !== this.#requests) return;
    this.busy = false;
    this.error = result instanceof Error ? result : null;
    if (!this.error) this.#take(result, steady);
    // A neighbour that was marked may have been removed from the collection since.
    else if (this.error.status === 404 && this.marks.size) return this.clearMarks();
    this.changed();
  }

  choose(text) {
    this.chosen = text;
    this.changed();
  }

  step(by) {
    this.choose(this.rows[this.rows.indexOf(this.chosen) + by] ?? this.chosen);
  }

  mark(neighbour, relevant) {
    if (this.marks.get(neighbour.id)?.relevant === relevant) this.marks.delete(neighbour.id);
    else this.marks.set(neighbour.id, { neighbour, relevant });
    this.load();
  }

  clearMarks() {
    this.marks.clear();
    this.load();
  }

  /** `verb` is accept or reject. Doing it a second time takes it back. */
  toggle(verb, text) {
    if (text) this.#save(() => ({ [this.stateOf(text) === `${verb}ed` ? "undo" : verb]: [text] }));
  }

  add(texts) {
    return this.#save(() => ({ accept: texts }));
  }

  acceptRest() {
    this.#save(() => ({ accept: this.rows.filter((text) => this.stateOf(text) === "open") }));
  }

  async toggleConfirmed() {
    if (!(await this.#save(() => ({ confirm: !this.decisions.confirmed_as })))) return;
    toast(this.decisions.confirmed_as ? "Confirmed. It now helps the next query." : "Withdrawn from the collection.");
  }

  undo() {
    this.#save(() => this.history.at(-1), { undoing: true });
  }

  /** Changes take turns, each worked out from the last one's result, so fast typing loses none. True if saved. */
  #save(change, { undoing = false } = {}) {
    const save = async () => {
      const [before, body] = [this.decisions, change()];
      if (!body) return false;
      this.decisions = await postAbout(this.card, "decisions", body);
      if (undoing) this.history.pop();
      else this.history.push(inverse(body, before, this.decisions));
      this.load({ steady: true });
      return true;
    };
    return (this.#saving = this.#saving.then(save).catch((error) => toast(`Not saved. ${error.message}`, true)));
  }

  #take(explanation, steady) {
    const { accepted, rejected, confirmed_as } = (this.decisions = explanation.decisions);
    this.explanation = explanation;
    this.card.status = confirmed_as ? "confirmed" : accepted.length + rejected.length ? "decided" : "new";
    for (const reason of explanation.reasons) {
      const { text } = reason.keyword;
      if (!(steady && accepted.includes(text) && this.reasons.has(text))) this.reasons.set(text, reason);
    }
    const texts = [...explanation.reasons.map((reason) => reason.keyword.text), ...rejected];
    const place = this.rows.indexOf(this.chosen);
    this.rows = [...new Set([...(steady ? this.rows.filter((text) => texts.includes(text)) : []), ...texts])];
    if (!this.rows.includes(this.chosen)) this.chosen = this.rows[place] ?? this.rows[0] ?? null;
  }
}
