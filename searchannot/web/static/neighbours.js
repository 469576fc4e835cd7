// A picture's neighbours under their clusters' names, with the buttons for relevance feedback.

import { button, counted, h, iconButton } from "./dom.js";
import { findLink, link } from "./routes.js";
import { picture } from "./tiles.js";

const WORD = /([\p{L}\p{M}\p{N}]+(?:'s\b|[+#]*))/u;

/** Its texts with `words` marked, beginning just before the first of them. */
function excerpt(texts, words) {
  const has = (piece) => words.includes(piece.toLowerCase());
  const pieces = (texts.join(" · ") || "No text").split(WORD);
  const first = pieces.findIndex(has);
  const start = pieces.slice(0, Math.max(first, 0)).join("").length > 18 ? Math.max(first - 2, 0) : 0;
  return [start > 0 && "…", pieces.slice(start, start + 120).map((piece) => (has(piece) ? h("mark", {}, piece) : piece))];
}

/** `place` tells apart the tiles of a neighbour that is shown twice. */
export function neighbourTile(session, neighbour, place, words = []) {
  const { id, texts, similarity } = neighbour;
  const marked = session.marks.get(id)?.relevant;
  const marker = (icon, relevant, label) =>
    iconButton(icon, label, {
      "aria-pressed": marked === relevant,
      "data-key": `${place} ${icon} ${id}`,
      onclick: () => session.mark(neighbour, relevant),
    });
  return h(
    "li.tile.neighbour",
    { "data-id": id, "data-relevant": marked?.toString(), title: [id, ...texts.slice(0, 5)].join("\n").slice(0, 800) },
    h("a", { href: link("review", { id }), "aria-label": `Review ${id}` }, picture(neighbour, 320) ?? h("span.name", {}, id)),
    h("span.words", { dir: "auto" }, excerpt(texts, words)),
    h(
      "span.foot",
      {},
      h("span.faint", { title: "Similarity" }, similarity.toFixed(2)),
      marker("more", true, "Relevant: more like this"),
      marker("less", false, "Not relevant: fewer like this"),
    ),
  );
}

/** Clusters overlap. Each neighbour is shown once, in the smallest that has it. */
function grouped({ clusters, neighbours }) {
  const bySize = clusters.toSorted((a, b) => a.size - b.size);
  const homes = Map.groupBy(neighbours, ({ id }) => bySize.find((cluster) => cluster.ids.includes(id)));
  return [...clusters, undefined].map((cluster) => ({ cluster, members: homes.get(cluster) ?? [] }));
}

export function neighbourPanel(session) {
  const { explanation, marks } = session;
  const section = (title, members) =>
    h("section.group", { "--size": members.length }, h("h3", {}, title), h("ul.grid", {}, members.map((one) => neighbourTile(session, one, "near"))));
  const named = ({ names, size }) => [
    h("a", { href: findLink(names[0]), title: names.join(", "), dir: "auto" }, names.slice(0, 3).join(", ")),
    h("span.faint", { title: `${counted(size, "mined neighbour")} in this cluster` }, ` ${size.toLocaleString("en")}`),
  ];
  const groups = grouped(explanation);
  const unseen = groups.filter(({ cluster, members }) => cluster && !members.length);
  const dismissed = [...marks.values()].filter((mark) => !mark.relevant).map((mark) => mark.neighbour);
  return [
    h(
      "header.row",
      {},
      h("h2", {}, "Nearest neighbours"),
      h("span.faint.wide", {}, "Mark them + or − to steer the search."),
      marks.size > 0 && button(`Clear ${counted(marks.size, "mark")}`, () => session.clearMarks()),
    ),
    !explanation.neighbours.length && h("p.faint", {}, "None was found. A larger page budget may find some."),
    h(
      "div.groups",
      {},
      groups.map(({ cluster, members }) => members.length > 0 && section(cluster ? named(cluster) : "In no cluster", members)),
      dismissed.length > 0 && section("Not relevant", dismissed),
    ),
    unseen.length > 0 && h("p.others", {}, h("span.faint", {}, "Other clusters"), unseen.map(({ cluster }) => h("span", {}, named(cluster)))),
  ];
}
