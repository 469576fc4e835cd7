// Why the chosen keyword was given: where it came from, and the neighbours that have it.

import { findLink } from "./address.js";
import { counted, h } from "./dom.js";
import { neighbourTile } from "./neighbours.js";

const SHOWN = 4;

export const chips = (words) => words.map((word) => h("a.chip", { href: findLink(word), dir: "auto" }, word));

function summary(row, reason, { mined, basis }) {
  const origin = reason?.keyword.origin ?? row.origin;
  const seen = ["vocabulary", "both"].includes(origin) ? "It also matches the picture itself." : "";
  if (reason?.holders) return `In the text of ${reason.holders.toLocaleString("en")} of ${counted(mined, "similar picture")}. ${seen}`;
  if (row.origin === "curator") return "A curator gave it.";
  if (seen) return "It is from the vocabulary, and matches the picture itself.";
  if (reason) return "No similar picture has it, but they have words of like meaning.";
  return `${basis === "written" ? "The batch result has it" : "It was suggested earlier"}, but today's search does not suggest it.`;
}

export function reasonPanel({ sheet, chosen }) {
  const row = sheet.rows.find(({ text }) => text === chosen);
  if (!row) return null;
  const reason = Object.hasOwn(sheet.reasons, chosen) ? sheet.reasons[chosen] : null;
  return [
    h("header.row", {}, h("h2.wide", {}, "Why ", h("q", { dir: "auto" }, chosen)), h("a", { href: findLink(chosen) }, "Find more")),
    h("p.faint", {}, summary(row, reason, sheet)),
    reason?.holders > 0 && h("ul.grid.evidence", { "aria-label": "The neighbours behind it" }, reason.neighbours.slice(0, SHOWN).map((one) => neighbourTile(one, "why"))),
  ];
}
