// The address says what is shown, as in #browse?q=cat, so that links, Back and a reload all keep it.

/** The parts of an address that choose a list of pictures, and those that set the sliders. */
export const SELECTION = ["of", "q", "match", "status", "order"];
export const TUNING = ["similarity_cutoff", "omega", "io_budget"];
const MARKS = ["relevant", "irrelevant"];

export const pick = (query, names) => Object.fromEntries(names.filter((name) => query[name] != null).map((name) => [name, query[name]]));

/** What is empty is left out, and a list repeats its name. */
export const parameters = (query = {}) =>
  new URLSearchParams(Object.entries(query).flatMap(([name, value]) => [value].flat().flatMap((one) => (one == null || one === "" ? [] : [[name, one]]))));

export const link = (view, query) => `#${view}?${parameters(query)}`.replace(/\?$/, "");

export const findLink = (q) => link("browse", { of: "all", q });

export function parsed(address = location.hash) {
  const [view, rest] = address.slice(1).split("?");
  const given = new URLSearchParams(rest);
  const marks = Object.fromEntries(MARKS.map((name) => [name, given.getAll(name)]));
  return { view, query: { ...Object.fromEntries(given), ...marks } };
}

/** Show an address at once. With `replace`, Back skips the present one. */
export function go(address, { replace = false, state = null } = {}) {
  history[replace || address === location.hash ? "replaceState" : "pushState"](state, "", address);
  dispatchEvent(new Event("navigated"));
}

/** Change some parts of the present address. */
export function amend(changes) {
  const { view, query } = parsed();
  go(link(view, { ...query, ...changes }), { replace: true, state: history.state });
}

/** Keep with the present address what would not belong in a link, such as the scroll position. */
export const remember = (state) => history.replaceState({ ...history.state, ...state }, "");
