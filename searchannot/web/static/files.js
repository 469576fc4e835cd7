// Take pictures that are dropped, pasted or chosen, folders included.

import { go, link } from "./address.js";
import { collection, request, urlOf } from "./api.js";
import { $, counted, toast } from "./dom.js";

async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const inner of batch) if (!inner.name.startsWith(".")) files.push(...(await filesIn(inner)));
  }
  return files;
}

async function upload(file) {
  if (file.size > collection.upload_bytes) throw new Error(`It is over the limit of ${collection.upload_bytes >> 20} MB; --upload-limit sets that.`);
  return (await request(urlOf("uploads", { name: file.name, review: true }), { method: "POST", body: file })).id;
}

/** The files join the pictures under review, and the first is shown as soon as it is there. */
async function take(given) {
  const isUsual = (name) => !name.startsWith(".") && collection.suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  // A single file is tried whatever its name, so that the server can say what is wrong with it.
  const files = [...given].filter(({ name }) => given.length === 1 || isUsual(name));
  if (!files.length) return toast(`Found no ${collection.takes} there.`, true);
  const failures = [];
  let opened = 0;
  for (const file of files.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }))) {
    if (files.length > 1) toast(`Opening ${opened + failures.length + 1} of ${files.length}…`);
    try {
      const id = await upload(file);
      if (!opened++) go(link("review", { id, of: "list" }));
    } catch (error) {
      failures.push(`${file.name}: ${error.message}`);
    }
  }
  if (failures.length) toast(`Could not open ${counted(failures.length, "file")}. ${failures.slice(0, 3).join(" ")}`, true);
  else if (opened > 1) toast(`Added ${counted(opened, "picture")} to the review.`);
}

export function acceptFiles() {
  for (const input of [$("#files"), $("#folder")]) {
    input.addEventListener("change", () => {
      if (input.files.length) take(input.files);
      input.value = "";
    });
  }
  addEventListener("paste", ({ clipboardData }) => clipboardData.files.length && take(clipboardData.files));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
  addEventListener("drop", async (event) => {
    document.body.classList.remove("dropping");
    const { files, items } = event.dataTransfer;
    if (!files.length) return;
    event.preventDefault();
    const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    take(entries.some((entry) => entry.isDirectory) ? (await Promise.all(entries.map(filesIn))).flat() : files);
  });
}
