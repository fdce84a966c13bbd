// The screen that finds objects, and teaches the boxes once they are right.

import { useCamera } from "../../camera.js";
import { byId, inViewFirst } from "../../dom.js";
import "./palette.js"; // It must follow a change before the sheets do.
import { model, onChange } from "../../model.js";
import { photoOf } from "../../photos.js";
import { chooseFiles } from "../../picking.js";
import { addToPile, takeNext } from "./pile.js";
import { sheetFor } from "./sheet.js";

const MOST_OPEN = 6; // More than that are a pile, and come one at a time.

const [screen, sheets] = [byId("find-screen"), new Set()];
let [words, isAsking, offered] = ["", false, null];

export async function findObjects(files) {
  const [photos, areFew] = [files.map(photoOf), files.length <= MOST_OPEN];
  words = byId("find-words").value.trim();
  screen.classList.add("filled");
  if (areFew) openSheets(photos, byId("sheets"));
  await addToPile(photos, areFew);
  if (!areFew && !sheets.has(offered)) offerNext();
}

export function openSheets(photos, list) {
  const added = photos.map((photo) => {
    const onClose = () => {
      sheets.delete(sheet);
      showFilled();
      if (document.activeElement === document.body) list.closest("section").querySelector(".primary").focus();
    };
    const onTaught = (isDoubted) => (sheet === offered && !isDoubted ? offerNext() : keepAsking());
    const sheet = sheetFor(photo, { onClose, onTaught });
    sheets.add(sheet);
    return sheet;
  });
  list.prepend(...added.map((sheet) => sheet.element));
  showFilled();
  added[0].element.scrollIntoView({ block: "nearest" });
  keepAsking();
  return added;
}

function showFilled() {
  screen.classList.toggle("filled", [...sheets].some((sheet) => screen.contains(sheet.element)));
}

function offerNext() {
  const photo = takeNext();
  if (!photo) return keepAsking();
  if (sheets.has(offered) && !offered.hasEdits()) offered.close();
  [offered] = openSheets([photo], byId("sheets"));
  offered.focus();
}

/** One at a time, since each takes seconds, until every sheet is of the present model and words. */
async function keepAsking() {
  if (isAsking) return;
  isAsking = true;
  const wordsOf = (sheet) => (screen.contains(sheet.element) ? words : "");
  const isStale = (sheet) => sheet.seen?.revision !== model.revision || sheet.seen.words !== wordsOf(sheet);
  for (let stale; (stale = inViewFirst([...sheets].filter(isStale))).length; ) await stale[0].look(wordsOf(stale[0]));
  isAsking = false;
}

byId("find-search").onsubmit = (event) => {
  event.preventDefault();
  words = byId("find-words").value.trim();
  for (const sheet of sheets) sheet.seen = null; // One that failed is tried again too.
  keepAsking();
};
byId("find-choose").onclick = () => chooseFiles(findObjects);
byId("find-camera").onclick = () => useCamera(findObjects, true);
byId("pile-next").onclick = offerNext;
addEventListener("beforeunload", (event) => [...sheets].some((sheet) => sheet.hasEdits()) && event.preventDefault());
onChange((moved) => {
  for (const sheet of sheets) sheet.follow(moved);
  setTimeout(keepAsking); // After a lesson of its own, a sheet may close first.
});
