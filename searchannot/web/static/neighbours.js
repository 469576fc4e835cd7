// A picture's neighbours, by similarity or under their clusters' names, with the buttons for relevance feedback.

import { findLink, link, parsed } from "./address.js";
import { button, counted, h, iconButton } from "./dom.js";
import { clearMarks, mark } from "./store.js";
import { picture } from "./tiles.js";

/** The keyword is marked, with no more before it than leaves it in view. */
function words({ texts, excerpt }) {
  if (!excerpt?.[1]) return texts?.join(" · ") || "No text";
  const [before, keyword, after] = excerpt;
  return [before.length > 18 ? `…${before.slice(-16).replace(/^\S*\s/, "")}` : before, h("mark", {}, keyword), after];
}

/** `panel` tells apart the tiles of a neighbour that is shown twice. */
export function neighbourTile(neighbour, panel) {
  const [{ id, texts, similarity }, { query }] = [neighbour, parsed()];
  const marker = (icon, kind, label) =>
    iconButton(icon, label, { "aria-pressed": query[kind].includes(id), "data-key": `${panel} ${icon} ${id}`, onclick: () => mark(id, kind) });
  return h(
    "li.tile.neighbour",
    { "data-id": id, title: [id, ...(texts ?? []).slice(0, 5)].join("\n").slice(0, 800) },
    h("a", { href: link("review", { id }), "aria-label": `Review ${id}` }, picture(id, 240) ?? h("span.name", {}, id)),
    texts && h("span.words", { dir: "auto" }, words(neighbour)),
    h(
      "span.foot",
      {},
      h("span.faint", { title: "Similarity" }, similarity?.toFixed(2)),
      marker("more", "relevant", "Relevant: more like this"),
      marker("less", "irrelevant", "Not relevant: fewer like this"),
    ),
  );
}

const group = (title, members) =>
  members.length > 0 && h("section.group", {}, title && h("h3", {}, title), h("ul.grid", {}, members.map((one) => neighbourTile(one, "near"))));

/** Clusters overlap. Each neighbour is shown once, in the smallest that has it. */
function byCluster({ clusters, neighbours }) {
  const bySize = clusters.toSorted((a, b) => a.size - b.size);
  const homes = Map.groupBy(neighbours, ({ id }) => bySize.find((cluster) => cluster.ids.includes(id)));
  const named = ({ names, size }) => [
    h("a", { href: findLink(names[0]), title: names.join(", "), dir: "auto" }, names.slice(0, 3).join(", ")),
    h("span.faint", { title: `${counted(size, "mined neighbour")} in this cluster` }, ` ${size.toLocaleString("en")}`),
  ];
  return [...clusters, undefined].map((cluster) => group(cluster ? named(cluster) : "In no cluster", homes.get(cluster) ?? []));
}

export function neighbourPanel(search, redraw) {
  const [{ relevant, irrelevant }, order] = [parsed().query, localStorage.getItem("neighbours") ?? "similarity"];
  const onchange = ({ target }) => {
    localStorage.setItem("neighbours", target.value);
    redraw();
  };
  const option = (value) => h("option", { value, selected: value === order }, `By ${value}`);
  const marks = relevant.length + irrelevant.length;
  return [
    h("header.row", {}, h("h2.wide", {}, "Similar pictures"), h("select", { "aria-label": "Order of the neighbours", onchange }, ["similarity", "cluster"].map(option))),
    h("p.faint", {}, "Mark them + or − to steer the search. ", marks > 0 && button(`Clear ${counted(marks, "mark")}`, clearMarks, { class: "link" })),
    !search.neighbours.length && h("p.faint", {}, "None was found. A larger page budget may find some."),
    order === "cluster" ? byCluster(search) : group(null, search.neighbours),
    group("Not relevant", irrelevant.map((id) => ({ id }))),
  ];
}
