// All that the review shows, loaded for the picture that the address names, and what a curator can do to it.

import { SELECTION, TUNING, amend, go, link, parsed, pick, remember } from "./address.js";
import { collection, get, idOf, post } from "./api.js";
import { events, inTurn, retrace, save, saved } from "./changes.js";
import { quoted, toast } from "./dom.js";
import { picture } from "./tiles.js";

const PREPARED = 2;
const MOST_SHEETS = 12;
const SIDE = 1600;

/**
 * It fires "change", and "leaving" as a move is asked for. `moves` counts those under way.
 * A `sheet` is what /api/review gave, with its `image`, and `around` is from /api/surroundings.
 */
export const store = Object.assign(new EventTarget(), { id: null, sheet: null, around: null, error: null, busy: false, chosen: null, moves: 0 });

/** Promises of sheets, by the request that gives each. */
const sheets = new Map();
/** Promises of the present picture's sheet and surroundings. */
let [loading, locating] = [];
/** The pictures that have been decided on since the saves were last all done. */
const unsaved = new Set();
let [visits, moving] = [0, Promise.resolve()];

function update(changes) {
  Object.assign(store, changes).dispatchEvent(new Event("change"));
}

function sheetOf(query) {
  const key = JSON.stringify({ id: query.id, relevant: [], irrelevant: [], ...pick(query, [...TUNING, "relevant", "irrelevant"]) });
  const load = async () => {
    const image = picture(query.id, SIDE, { alt: "The picture under review", loading: "eager" });
    const [sheet] = await Promise.all([post("review", JSON.parse(key)), image?.decode().catch(() => {})]);
    return Object.assign(sheet, { image });
  };
  const sheet = sheets.get(key) ?? load();
  sheet.catch(() => sheets.get(key) === sheet && sheets.delete(key));
  sheets.delete(key);
  sheets.set(key, sheet);
  if (sheets.size > MOST_SHEETS) sheets.delete(sheets.keys().next().value);
  return sheet;
}

/** Show what the address names. */
export async function open() {
  const [visit, { query }] = [++visits, parsed()];
  const isOther = query.id !== store.id;
  update({ id: query.id, busy: true, ...(isOther && { sheet: null, error: null }) });
  // A picture must not be read again before its last decision is written.
  loading = isOther && !unsaved.has(query.id) ? sheetOf(query) : saved().then(() => sheetOf(query));
  locate();
  const turn = saved();
  const sheet = await loading.catch((error) => error);
  if (visit !== visits) return;
  // A decision was made while this was on its way, so it may lack that.
  if (!isOther && turn !== saved()) return open();
  if (sheet instanceof Error) {
    // A neighbour that was marked may have been removed from the collection since.
    if (sheet.status === 404 && query.relevant.length + query.irrelevant.length) return clearMarks();
    return update({ sheet: null, error: sheet, busy: false });
  }
  if (query.id !== sheet.id) history.replaceState(history.state, "", link("review", { ...query, id: sheet.id }));
  // A look at a neighbour is in no list, and so is nowhere to go on from.
  if (query.of) localStorage.setItem(`last ${collection.work}`, location.hash);
  const { rows } = Object.assign(sheet, { wasShown: true });
  const chosen = rows.find(({ text }) => text === history.state?.keyword) ?? rows.find(({ state }) => state === "open") ?? rows[0];
  update({ id: sheet.id, sheet, error: null, busy: false, chosen: chosen?.text ?? null });
}

/** Find the picture in its list, and prepare those that come next. */
export async function locate() {
  const [{ query }, earlier] = [parsed(), store.around];
  const own = (locating = query.of ? get("surroundings", { ...pick(query, SELECTION), id: query.id }).catch(() => null) : Promise.resolve(null));
  let around = await own;
  if (own !== locating) return;
  // A decision can take a picture out of its list, as withdrawing does. The way on is then what it was.
  if (around && !around.picture && earlier?.picture && idOf(earlier.picture) === query.id) locating = Promise.resolve((around = earlier));
  update({ around });
  await loading.catch(() => {});
  const upcoming = around ? [...around.after.slice(0, PREPARED), around.next_undecided, around.before.at(-1)] : [];
  for (const card of upcoming.filter(Boolean)) {
    if (own === locating && !unsaved.has(idOf(card))) await sheetOf({ ...pick(query, TUNING), id: idOf(card) }).catch(() => {});
  }
}

/** Forget all that was loaded, since the collection has changed. */
export const forget = () => sheets.clear();

export function leave() {
  store.dispatchEvent(new Event("leaving"));
  [visits, locating] = [visits + 1, null];
  update({ id: null, sheet: null, around: null, error: null });
}

/** The address of another picture of the list. The sliders carry over, and the marks do not. */
export function linkTo(card) {
  const { query } = parsed();
  return link("review", { id: idOf(card), ...pick(query, [...SELECTION, ...TUNING]) });
}

/** Moves take turns. Whatever is typed after one is meant for the picture that it leads to. */
function afterMoves(job) {
  store.moves += 1;
  // One that fails must not stop the later ones. Firefox refuses a new address after a key has been held down for long.
  const turn = moving.then(job).catch((error) => toast(error.message, true));
  moving = turn.finally(() => update({ moves: store.moves - 1 }));
}

/** `which` picks a card from the surroundings. */
export function move(which, otherwise) {
  store.dispatchEvent(new Event("leaving"));
  afterMoves(async () => {
    const around = await locating;
    const card = around && which(around);
    if (parsed().view !== "review") return;
    if (card) return go(linkTo(card), { replace: true });
    if (otherwise && around) toast(otherwise);
  });
}

export function retraceAndShow(stack) {
  store.dispatchEvent(new Event("leaving"));
  afterMoves(async () => {
    const step = await inTurn(() => retrace(stack));
    const replace = step && parsed(step.address).view === parsed().view;
    if (step) go(step.address, { replace, state: { ...(step.address === location.hash && history.state), keyword: step.keyword } });
  });
}

export function choose(chosen) {
  remember({ keyword: chosen });
  update({ chosen });
}

export function chooseBy(offset) {
  const rows = store.sheet?.rows ?? [];
  const row = rows[rows.findIndex(({ text }) => text === store.chosen) + offset];
  if (row) choose(row.text);
}

/** The sheet that can be decided on. There is none between two pictures, since nobody decides on what is unseen. */
function visible() {
  if (store.sheet && !store.moves) return store.sheet;
  if (!store.error) toast("That key did nothing, as the picture was still loading.");
  return null;
}

/** `describe` gives the change and its label when its turn comes, from the rows as they then are. True if saved. */
function decide(sheet, describe, address = location.hash) {
  unsaved.add(sheet.id);
  const turn = inTurn(async () => {
    const { label, keyword, ...change } = describe(sheet.rows) ?? {};
    if (!label) return false;
    const shown = sheet.wasShown ? sheet.shown : null;
    const [{ before, after, rows, status }] = await save([{ id: sheet.id, shown, ...change }], { label: `${label} · ${sheet.name}`, address, keyword });
    Object.assign(sheet, { status }, after.shown && { rows });
    if (before.confirmed && !after.confirmed) toast(`Withdrawn from the collection${after.accepted.length ? "" : ", as it has no accepted keyword left"}. Z undoes that.`);
    if (after.confirmed && !before.confirmed) toast("Confirmed. It now helps to keyword similar pictures.");
    if (sheet === store.sheet && !sheet.rows.some(({ text }) => text === store.chosen)) store.chosen = sheet.rows.at(-1)?.text ?? null;
    update({});
    return true;
  });
  return turn.finally(() => turn === saved() && unsaved.clear());
}

const VERBS = { accept: "accepted", reject: "rejected", undo: "cleared" };

/** `verb` is accept, reject or undo. With `toggles`, a keyword that already has that decision loses it. */
export function decideOn(text, verb, { toggles = false } = {}) {
  const sheet = visible();
  if (!sheet || !text) return false;
  decide(sheet, (rows) => {
    const own = toggles && rows.find((row) => row.text === text)?.state === VERBS[verb] ? "undo" : verb;
    return { [own]: [text], keyword: text, label: `${VERBS[own]} ${quoted([text])}` };
  });
  return true;
}

export function decideRest(verb) {
  const sheet = visible();
  const describe = (rows) => {
    const texts = rows.filter(({ state }) => state === "open").map(({ text }) => text);
    return texts.length ? { [verb]: texts, keyword: texts[0], label: `${VERBS[verb]} ${quoted(texts)}` } : null;
  };
  if (sheet) decide(sheet, describe);
}

/** Words can be typed ahead, since they rest on no suggestion. Resolves to whether they were saved. */
export function add(texts) {
  return new Promise((resolve) => {
    const job = () => {
      const [target, address] = [loading, location.hash];
      const describe = () => ({ accept: texts, keyword: texts[0], label: `added ${quoted(texts)}` });
      if (store.sheet) return void resolve(decide(store.sheet, describe, address));
      const refused = (error) => resolve(toast(`Not saved. ${error.message}`, true));
      return target.then((sheet) => void resolve(decide(sheet, describe, address)), refused);
    };
    if (store.moves || !store.sheet) afterMoves(job);
    else job();
  });
}

/** `typed` is what is still in the box, which is accepted with it. Resolves to whether it was saved. */
export async function setConfirmed(confirm, typed = []) {
  const sheet = visible();
  return sheet && decide(sheet, () => ({ confirm, accept: typed, label: confirm ? "confirmed" : "withdrew" }));
}

export function mark(id, kind) {
  const { query } = parsed();
  const without = (name) => query[name].filter((other) => other !== id);
  const marks = { relevant: without("relevant"), irrelevant: without("irrelevant") };
  if (!query[kind].includes(id)) marks[kind].push(id);
  amend(marks);
}

export const clearMarks = () => amend({ relevant: [], irrelevant: [] });

events.addEventListener("saved", ({ detail: pictures }) => {
  // A confirmed picture is evidence for others, so what was prepared for them may have changed too.
  const concernsAll = pictures.some(({ before, after }) => before.confirmed || after.confirmed);
  for (const key of sheets.keys()) {
    const { id } = JSON.parse(key);
    if (concernsAll || !id.startsWith("picture:") || pictures.some((changed) => changed.id === id)) sheets.delete(key);
  }
  if (parsed().view === "review") locate();
});
