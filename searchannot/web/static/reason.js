// Why the chosen keyword was given: its shares of P1 and P2, its words, and the neighbours that have it.

import { counted, h } from "./dom.js";
import { neighbourTile } from "./neighbours.js";
import { findLink } from "./routes.js";

const chips = (words) => words.map((word) => h("a.chip", { href: findLink(word), dir: "auto" }, word));

function share(name, meaning, value, most) {
  return h(
    "div.share",
    { "--share": most ? value / most : 0, title: "The bar is relative to the largest share among these keywords." },
    h("span", {}, h("b", {}, name), h("span.faint", {}, ` ${meaning}`)),
    h("b", {}, `${(100 * value).toFixed(1)}%`),
  );
}

export function reasonPanel(session) {
  const [text, reason] = [session.chosen, session.reasons.get(session.chosen)];
  if (text === null) return null;
  const heading = (summary) =>
    h("header.row", {}, h("h2", {}, "Why ", h("q", { dir: "auto" }, text)), h("span.faint.wide", {}, summary), h("a", { href: findLink(text) }, "Find pictures with it"));
  if (!reason) return heading("You rejected it, so this picture does not get it again.");
  const { keyword, holders, neighbours, words, related } = reason;
  if (!holders && !keyword.p2) return heading("A curator gave it. The neighbours do not suggest it.");
  const most = Math.max(...session.explanation.reasons.flatMap((other) => [other.keyword.p1, other.keyword.p2]), keyword.p1, keyword.p2);
  const mined = counted(session.explanation.mined, "mined neighbour");
  return [
    heading(holders ? `In the text of ${holders.toLocaleString("en")} of ${mined}.` : "No neighbour has it. Its concept brought it in."),
    h(
      "div.facts",
      {},
      share("P1", "share of the neighbours' votes", keyword.p1, most),
      share("P2", "share once spread by concept", keyword.p2, most),
      h("p.chips", {}, words.length > 0 && [h("span.faint", {}, "Written as"), chips(words)]),
      h("p.chips", {}, related.length > 0 && [h("span.faint", {}, "In its concept"), chips(related)]),
    ),
    h("ul.evidence", { "aria-label": "The neighbours behind it" }, neighbours.map((one) => neighbourTile(session, one, "why", words))),
  ];
}
