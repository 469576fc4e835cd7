// Show the view that the address names, pass keys to it, and keep up with the collection.

import { go, link, parsed, remember } from "./address.js";
import { collection, get } from "./api.js";
import { events, nextStep, saved } from "./changes.js";
import { $, counted, failure, fill, iconButton, patch, toast } from "./dom.js";
import { showExport } from "./export.js";
import { acceptFiles } from "./files.js";
import { gridView } from "./grid.js";
import { reviewView } from "./review.js";
import { forget, retraceAndShow } from "./store.js";
import { conceptsView, resumeView, startView } from "./views.js";

const POLL_MILLISECONDS = 2000;
const PAUSE_MILLISECONDS = 1000;
const VIEWS = { start: startView, browse: gridView, concepts: conceptsView, review: (query) => (query.id ? reviewView() : resumeView()) };
const KEYS = {
  "/": () => $("#find input").select(),
  "?": () => $("#keys").showModal(),
  o: () => $("#files").click(),
  z: () => retraceAndShow("undo"),
  Z: () => retraceAndShow("redo"),
};
let [view, visits, scrolling, strayAt] = [null, 0, null, -Infinity];

async function show() {
  const [visit, { view: given, query }] = [++visits, parsed()];
  const name = Object.hasOwn(VIEWS, given) ? given : "review";
  const isReview = name === "review" && query.id;
  for (const tab of document.querySelectorAll(".top nav a")) tab.setAttribute("aria-current", tab.hash === `#${name}`);
  if (document.activeElement !== $("#find input")) $("#find input").value = query.q ?? "";
  clearTimeout(scrolling);
  if (!isReview) view?.leave?.();
  view = null;
  $("main").setAttribute("aria-busy", true);
  let next;
  try {
    if (!collection.state) await catchUp();
    if (!isReview) await saved();
    if (visit === visits) next = await VIEWS[name](query);
  } catch (error) {
    next = { element: failure("That did not work", error, show) };
  }
  if (visit !== visits || !next) return;
  view = next;
  $("main").setAttribute("aria-busy", false);
  if (view.element.isConnected) return;
  if (!isReview) document.title = [view.title, "searchannot"].filter(Boolean).join(" · ");
  fill($("main"), view.element);
  view.shown?.();
  scrollTo(0, history.state?.scroll ?? 0);
}

function showHistory() {
  const retracer = (stack, label) => {
    const step = nextStep(stack);
    return iconButton(stack, label, { title: step ? `${label}: ${step.label}` : label, disabled: !step, "data-repeats": true, "data-key": stack, onclick: () => retraceAndShow(stack) });
  };
  patch($("#history"), retracer("undo", "Undo"), retracer("redo", "Redo"));
}

/** Resolves to whether the collection has changed, and whether the pictures under review have. */
async function catchUp() {
  const [before, turn] = [{ ...collection }, saved()];
  await turn;
  const now = await get("collection");
  // A decision of ours that overtook this reply is no change to catch up with.
  if (turn !== saved() && before.state) return {};
  const isChanged = collection.state !== now.state || before.work !== now.work;
  Object.assign(collection, now);
  fill($("#summary"), now.images ? `${now.name} · ${counted(now.images, now.takes.slice(0, -1))}` : "");
  $("a[href='#concepts']").hidden = $(".top a[download]").hidden = !now.images;
  showHistory();
  return { isChanged, isGrowing: before.pending > 0 || now.pending > 0 || before.listed !== now.listed || before.revision !== now.revision };
}

async function poll() {
  const banner = $("#offline");
  try {
    if (view && !document.hidden) {
      const { isChanged, isGrowing } = await catchUp();
      const isStale = isChanged || !banner.hidden;
      banner.hidden = true;
      if (isStale) forget();
      if (isStale) await (view?.refresh ?? show)();
      else if (isGrowing) await view?.follow?.();
    }
  } catch (error) {
    if (banner.hidden) Object.assign(banner, { textContent: error.message, hidden: false });
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

/** A letter that does nothing begins a word that has missed its box. Until a pause, the rest of it is no command. */
function isStray({ key, timeStamp }, action) {
  const continues = timeStamp - strayAt < PAUSE_MILLISECONDS && (key.length === 1 || key === "Backspace" || key === "Dead");
  if (!continues && (action || !/^\p{L}$/u.test(key))) {
    if (key !== "Shift") strayAt = -Infinity;
    return false;
  }
  strayAt = timeStamp;
  toast("What you typed did nothing, as it was in no text box.");
  return true;
}

function onKey(event) {
  const { target, ctrlKey, metaKey, altKey, shiftKey } = event;
  // Caps Lock must not turn "accept" into "accept the rest".
  const key = /^[a-z]$/i.test(event.key) ? event.key[shiftKey ? "toUpperCase" : "toLowerCase"]() : event.key;
  if ($("dialog[open]") || altKey || ((ctrlKey || metaKey) && key.toLowerCase() !== "z")) return;
  if (target.matches("input, select") && key === "Escape") return target.blur();
  const isTyping = target.matches("select, input:not([type=range], [type=checkbox])") || (target.matches("[type=range]") && key.startsWith("Arrow"));
  const action = view?.keys?.[key] ?? KEYS[key];
  if (isTyping || isStray(event, action) || !action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) action();
}

const keepScroll = () => view && scrollY !== (history.state?.scroll ?? 0) && remember({ scroll: scrollY });

$("#find").addEventListener("submit", (event) => {
  event.preventDefault();
  const [q, { view: name, query }] = [$("#find input").value.trim(), parsed()];
  $("#find input").blur();
  go(link("browse", { of: (name === "browse" && query.q && query.of) || (q && collection.images ? "all" : null), q }));
});
$("#open").addEventListener("click", KEYS.o);
$("#export").addEventListener("click", showExport);
$("#help").addEventListener("click", KEYS["?"]);
$("#close-keys").addEventListener("click", () => $("#keys").close());
events.addEventListener("saved", showHistory);
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(keepScroll, 100);
});
for (const type of ["click", "keydown", "beforeunload"]) addEventListener(type, keepScroll, { capture: true });
addEventListener("keydown", onKey);
addEventListener("hashchange", show);
addEventListener("navigated", show);
acceptFiles();
show();
setTimeout(poll, POLL_MILLISECONDS);
