// The address's fragment says what is shown, as in #find?keyword=cat, so links and the Back button work.

export const link = (view, query) => `#${view}${query ? `?${new URLSearchParams(query)}` : ""}`;

export const findLink = (keyword) => link("find", { keyword });

export function current() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}
