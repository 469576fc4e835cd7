// Take pictures that are dropped, pasted or chosen, folders included.

import { collection } from "./api.js";
import { $, toast } from "./dom.js";
import { Sequence } from "./sequence.js";

const PICTURE = /\.(jpe?g?|jfif|mpo|a?png|webp|avif|gif|bmp|tiff?|jp2|p[pg]m|hei[cf]|hif)$/i;

async function filesIn(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const [reader, files] = [entry.createReader(), []];
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const inner of batch) files.push(...(await filesIn(inner)));
  }
  return files;
}

/** `show` is called with the address of the first picture. */
export function acceptFiles(show) {
  const take = (given) => {
    const usual = collection.takes === "vectors" ? /\.npy$/i : PICTURE;
    // A single file is tried whatever its name, so that the server can say what is wrong with it.
    const files = [...given].filter((file) => given.length === 1 || usual.test(file.name));
    if (!files.length) return toast(`Found no ${collection.takes} there.`, true);
    const cards = files.map((file) => ({ file, name: file.webkitRelativePath || file.name }));
    cards.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
    show((Sequence.open = new Sequence(cards)).linkTo(0));
  };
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
