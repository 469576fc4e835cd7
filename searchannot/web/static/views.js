// The first page, and the list of concepts. A view has an `element`, a `title` and perhaps ways to `refresh` it when the
// collection changes, and to `follow` the pictures under review as they are read.

import { SELECTION, findLink, go, link, parsed, pick, remember } from "./address.js";
import { collection, get, idOf } from "./api.js";
import { $, button, counted, fill, h, notice } from "./dom.js";
import { tile } from "./tiles.js";

/** The first page does not wait for a larger collection to be put in order. */
const QUICKLY_SORTED = 200_000;

/** The address at which the work was left, if its picture is still here; or that of the first undecided one. */
async function resumption() {
  const last = localStorage.getItem(`last ${collection.work}`);
  const { query } = parsed(last ?? "");
  if (last && (await get("surroundings", pick(query, [...SELECTION, "id"])).catch(() => null))) return last;
  if (last && collection.is_listing) return null;
  const { picture } = await get("surroundings", { of: "list" });
  return picture && link("review", { id: idOf(picture), of: "list" });
}

export async function resumeView() {
  const [here, address] = [location.hash, await resumption()];
  if (address && here === location.hash) return go(address, { replace: true });
  if (!collection.pending) return startView();
  return { element: notice("Reading the pictures…"), follow: () => go(location.hash || "#review", { replace: true }) };
}

export async function startView() {
  const [{ pictures }, vectors] = [collection.images < QUICKLY_SORTED ? await get("pictures", { count: 14 }) : { pictures: [] }, collection.takes === "vectors"];
  const about = collection.images ? "See its keywords, and the similar pictures that they come from. Nothing joins the collection until you confirm it." : "Or a whole folder. Accept, reject and add keywords, and then export them.";
  const element = h(
    "div.listing",
    {},
    h(
      "div.notice.drop",
      {},
      h("img", { src: "static/icon.svg", alt: "", width: 48, height: 48 }),
      h("h1", {}, vectors ? "Drop in a vector" : "Drop in a picture"),
      h("p", {}, vectors ? "This collection holds vectors made elsewhere, so it takes .npy files of one vector each." : about),
      h("div.row", {}, button("Choose files", () => $("#files").click(), { class: "primary" }), button("Choose a folder", () => $("#folder").click())),
    ),
    pictures.length > 0 && [h("h2", {}, "Or try one from the collection"), h("ul.grid", {}, pictures.map((card) => tile(card, { of: "collection" })))],
  );
  return { element };
}

export async function conceptsView() {
  const concepts = await get("concepts");
  const [list, filter] = [h("div"), h("input", { type: "search", value: history.state?.filter, placeholder: "Filter by keyword", "aria-label": "Filter by keyword", "data-key": "filter" })];
  const draw = () => {
    const sought = filter.value.trim().toLowerCase();
    remember({ filter: filter.value });
    const matches = (keyword) => keyword.toLowerCase().includes(sought);
    const chip = (keyword) => h(sought && matches(keyword) ? "a.chip.match" : "a.chip", { href: findLink(keyword), dir: "auto" }, keyword);
    const card = ({ name, keywords, uses }) =>
      h("li.card", {}, h("h2", { dir: "auto" }, name, h("span.faint", {}, ` ${counted(uses, "use")}`)), h("p.chips", {}, keywords.map(chip)));
    const shown = concepts.filter((concept) => concept.keywords.some(matches));
    const reason = concepts.length ? "None has that keyword." : "The collection has too few recurring keywords to group.";
    fill(list, shown.length ? h("ul.concepts", {}, shown.map(card)) : notice("No concepts", h("p", {}, reason)));
  };
  filter.addEventListener("input", draw);
  draw();
  const about = h("span.faint.wide", {}, `${counted(concepts.length, "group")} of keywords of like meaning.`);
  return { title: "Concepts", element: h("div.listing", {}, h("header.row", {}, h("h1", {}, "Concepts"), about, filter), list) };
}
