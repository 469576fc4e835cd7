// Show the view that the address names, pass keys to it, and keep up with the collection.

import { collection, get } from "./api.js";
import { $, counted, failure, fill } from "./dom.js";
import { acceptFiles } from "./files.js";
import { reviewView } from "./review.js";
import { current, findLink } from "./routes.js";
import { Sequence } from "./sequence.js";
import { withToken } from "./token.js";
import { browseView, conceptsView, findView, startView } from "./views.js";

const POLL_MILLISECONDS = 3000;
const VIEWS = { start: startView, browse: browseView, find: findView, concepts: conceptsView, review };
const KEYS = { "/": () => $("#find input").select(), "?": () => $("#keys").showModal(), o: () => $("#files").click() };
let view = null;
let visits = 0;

/** With no picture named, it goes on from the last one, or begins the server's list. */
async function review(query) {
  if (query.id || query.at) return (await Sequence.at(query)) ? reviewView(Sequence.open) : startView();
  const [sequence, visit] = [Sequence.open ?? new Sequence([], "list"), visits];
  await sequence.reach(0);
  if (visit !== visits) return null;
  if (!sequence.card) return sequence.pending ? browseView({ of: "list" }) : startView();
  history.replaceState(null, "", sequence.linkTo(sequence.place));
  return reviewView((Sequence.open = sequence));
}

async function show() {
  const [visit, { view: given, query }] = [++visits, current()];
  const name = Object.hasOwn(VIEWS, given) ? given : "review";
  for (const tab of document.querySelectorAll(".top nav a")) tab.setAttribute("aria-current", tab.hash === `#${name}`);
  $("#find input").value = query.keyword ?? "";
  view = null;
  $("main").setAttribute("aria-busy", true);
  const next = await withToken(async () => {
    if (!collection.state) await catchUp();
    return VIEWS[name](query);
  }).catch((error) => ({ element: failure("That did not work", error, show), refresh: show }));
  if (visit !== visits) return;
  view = next;
  document.title = [view.title, "searchannot"].filter(Boolean).join(" · ");
  $("main").setAttribute("aria-busy", false);
  fill($("main"), view.element);
  scrollTo(0, 0);
  if (document.activeElement === document.body) $("main").focus({ preventScroll: true });
}

function go(address) {
  if (location.hash === address) show();
  else location.hash = address;
}

/** True if the collection has changed. */
async function catchUp() {
  const { state } = collection;
  Object.assign(collection, await get("collection"));
  fill($("#summary"), `${collection.name} · ${counted(collection.images, collection.takes.slice(0, -1))}`);
  return state !== collection.state;
}

async function poll() {
  const banner = $("#offline");
  try {
    if (view && !document.hidden) {
      const stale = (await catchUp()) || !banner.hidden || view?.unfinished;
      banner.hidden = true;
      if (stale) await view?.refresh?.();
    }
  } catch (error) {
    if (error.status === 401) show();
    else if (banner.hidden) Object.assign(banner, { textContent: error.message, hidden: false });
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

function onKey(event) {
  const { target, ctrlKey, metaKey, altKey, shiftKey } = event;
  // Caps Lock must not turn "accept" into "accept all".
  const key = /^[a-z]$/i.test(event.key) ? event.key[shiftKey ? "toUpperCase" : "toLowerCase"]() : event.key;
  if (target.matches("input") && key === "Escape") return $("main").focus({ preventScroll: true });
  const isTyping = target.matches("input:not([type=range])") || (target.matches("input") && key.startsWith("Arrow"));
  if (isTyping || $("#keys").open || altKey || ((ctrlKey || metaKey) && key !== "z")) return;
  const action = view?.keys?.[key] ?? KEYS[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) action();
}

$("#find").addEventListener("submit", (event) => {
  event.preventDefault();
  const keyword = $("#find input").value.trim();
  if (!keyword) return;
  $("main").focus({ preventScroll: true });
  go(findLink(keyword));
});
$("#open").addEventListener("click", KEYS.o);
$("#help").addEventListener("click", KEYS["?"]);
$("#close-keys").addEventListener("click", () => $("#keys").close());
addEventListener("keydown", onKey);
addEventListener("hashchange", show);
acceptFiles(go);
show();
setTimeout(poll, POLL_MILLISECONDS);
