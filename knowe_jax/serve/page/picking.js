// Getting files from the user: chosen, dropped or pasted.

import { make } from "./dom.js";

let input;

/** Without `capture`, a phone offers its gallery, its camera and its files. With it, only the camera. */
export function chooseFiles(take, attributes = { multiple: "" }) {
  input?.remove();
  input = make("input", { type: "file", accept: "image/*,.heic,.heif,.tif,.tiff", hidden: "", ...attributes });
  input.onchange = ({ target: { files } }) => files.length && take([...files]);
  // On iOS, Safari may never tell of the choice if the input is not in the document.
  (document.querySelector("dialog[open]") ?? document.body).append(input);
  input.click();
}

/** Files may be dropped anywhere: a near miss would make the browser leave the page for the file. */
export function onFilesGiven(take) {
  const highlight = (isOn) => document.body.classList.toggle("dragging", isOn);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(true);
  });
  document.addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  document.addEventListener("drop", async (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(false);
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
    });
    take((await Promise.all(found)).flat());
  });
  document.addEventListener("paste", ({ clipboardData: { files } }) => files.length && take([...files]));
}

async function filesIn(folder) {
  const [reader, files] = [folder.createReader(), []];
  for (;;) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files.filter((x) => x.type.startsWith("image/") || /\.hei[cf]$/i.test(x.name));
    for (const entry of entries.filter((x) => !x.name.startsWith("."))) {
      if (entry.isDirectory) files.push(...(await filesIn(entry)));
      else files.push(await new Promise((resolve, reject) => entry.file(resolve, reject)));
    }
  }
}
