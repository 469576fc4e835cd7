// Take the work away: as a CSV file, or as sidecars beside the pictures.

import { post, respond, urlOf } from "./api.js";
import { saved } from "./changes.js";
import { button, counted, fill, h, showDialog } from "./dom.js";

export function showExport() {
  const result = h("div.result", { role: "status" });
  const option = (type, name, value, label, detail, checked = false) =>
    h("label.option", {}, h("input", { type, name, value, checked }), h("span", {}, label, h("span.faint", {}, detail)));
  const form = h(
    "form",
    { onchange: () => fill(result) },
    option("radio", "reviewed", "true", "Only what was reviewed", "The pictures that have a decision, with their accepted keywords.", true),
    option("radio", "reviewed", "false", "Everything", "All the pictures, with undecided suggestions too. Rejected ones are left out."),
    option("checkbox", "lightroom", true, "Name sidecars for Lightroom", "a.xmp, not a.jpg.xmp"),
  );
  const attempt = (job) => async () => {
    fill(result, h("p.faint", {}, "Working…"));
    await saved();
    fill(result, await job(Object.fromEntries(new FormData(form))).catch((error) => h("p.problem", {}, error.message)));
  };

  const download = attempt(async ({ reviewed }) => {
    const href = URL.createObjectURL(await (await respond(urlOf("keywords.csv", { reviewed }))).blob());
    h("a", { href, download: "keywords.csv" }).click();
    return h("p", {}, "Downloaded keywords.csv.");
  });

  const sidecars = (preview) =>
    attempt(async (choices) => {
      const { counts, skipped } = await post("sidecars", { ...choices, preview });
      const changing = (counts.created ?? 0) + (counts.updated ?? 0) + (counts.removed ?? 0);
      const tally = Object.entries(counts).map(([action, count]) => `${count.toLocaleString("en")} ${action}`);
      return [
        h("p", {}, tally.length ? `${preview ? "Sidecars would be" : "Sidecars"}: ${tally.join(", ")}.` : "There is nothing to write yet."),
        h("ul.faint", {}, skipped.slice(0, 3).map((why) => h("li", {}, why))),
        preview && changing > 0 && button(`Write ${counted(changing, "sidecar")}`, sidecars(false), { class: "primary" }),
      ];
    });

  const buttons = [button("Download CSV", download), button("Preview sidecars", sidecars(true)), h("span.wide"), button("Close", () => dialog.close())];
  const dialog = showDialog("dialog", h("h2", {}, "Export keywords"), form, h("div.row", {}, buttons), result);
}
