// The dialog for a lesson: a correction, a named group, a new class or more photos.

import { Refusal, upload } from "./api.js";
import { useCamera } from "./camera.js";
import { announce } from "./changes.js";
import { ask, listClasses } from "./dialogs.js";
import { button, byId, fill, icon, make, showProgress } from "./dom.js";
import { find, keyOf, model, pathOf, splitPath, wholePath } from "./model.js";
import { asTaken, photoOf, prepare, thumbnail } from "./photos.js";
import { chooseFiles } from "./picking.js";
import { count, spoken } from "./words.js";

const MOST_THUMBNAILS = 6;
const MOST_SUGGESTIONS = 5;

const dialog = byId("teach");
const progress = dialog.querySelector(".progress");
const [name, parent, description, replace] =
  ["name", "parent", "description", "replace"].map((x) => byId(`teach-${x}`));
let lesson;

/**
 * Resolves to the history's new entry, or to nothing. `inside` is only a first guess unless
 * `isPlaced`: typing a known class's name then goes to wherever that class is.
 */
export async function teach({ title, photos = [], inside = [], called = "", isPlaced = false, likely = [] }) {
  lesson = { photos: [...photos], inside, isPlaced, likely };
  [name.value, description.value, replace.checked, progress.hidden] = [called, "", false, true];
  byId("teach-describing").hidden = !model.reads_names;
  listClasses(parent, inside);
  showPhotos();
  const outcome = await ask(dialog, title, send);
  if (outcome) await announce(outcome);
  return outcome?.change;
}

export const isTeaching = () => dialog.open;

export function addToLesson(files) {
  if (!progress.hidden) return;
  lesson.photos.unshift(...files.map(photoOf)); // In front, where they are shown.
  dialog.querySelector(".error").hidden = true;
  showPhotos();
}

/** The name may be a path, as on the command line. One that starts at the top needs no parent. */
function chosen() {
  const [inside, text] = [JSON.parse(parent.value), name.value.trim()];
  const path = splitPath(text);
  if (!path.length || find([...inside, text])) return [...inside, text]; // A known name may hold a slash.
  const isWhole = text.startsWith("/") || (path.length > 1 && find([path[0]]) && !find([...inside, path[0]]));
  return isWhole ? path : [...inside, ...path];
}

async function send(extra, signal) {
  const { photos } = lesson;
  if (!photos.length && !model.reads_names) throw new Refusal("This model learns from photos. Add one or more.");
  const lineage = chosen();
  const fields = {
    ...(find(lineage)
      ? { label: wholePath(lineage), add: !replace.checked }
      : { label: pathOf(lineage.slice(-1)), under: wholePath(lineage.slice(0, -1)) }),
    by_name: !photos.length,
    description: description.value.trim(),
    skip_unreadable: true,
    ...extra,
  };
  const onProgress = (now) =>
    showProgress(progress, now ? "Looking at photos" : "Learning", now?.done, now?.total);
  progress.hidden = false;
  try {
    await prepare(photos, signal, (done, total) => showProgress(progress, "Preparing photos", done, total));
    onProgress();
    return await upload("teach", await asTaken(photos), fields, { signal, onProgress });
  } finally {
    progress.hidden = true;
  }
}

function showPhotos() {
  const rest = lesson.photos.length - MOST_THUMBNAILS;
  const shown = lesson.photos.slice(0, MOST_THUMBNAILS).map((photo) =>
    make("li", {}, button([thumbnail(photo), icon("close")], "", () => remove(photo), { "aria-label": `Remove ${photo.name}` })));
  fill(byId("teach-photos"), shown, rest > 0 && make("li", {}, `+${rest}`));
  showPlan();
}

function remove(photo) {
  lesson.photos = lesson.photos.filter((x) => x !== photo);
  showPhotos();
  byId("teach-choose").focus();
}

function showPlan() {
  const [lineage, { length }] = [chosen(), lesson.photos];
  const [known, typed] = [find(lineage), lineage.at(-1).toLowerCase()];
  const source = length ? `, from ${count(length, "photo")}` : model.reads_names ? ", from its name alone" : "";
  const plan = known ? `More of the known class ${spoken(lineage)}` : `A new class, ${spoken(lineage)}`;
  byId("teach-plan").textContent = typed ? `${plan}${source}.` : length ? "" : "Five photos are a good start.";
  byId("teach-replacing").hidden = !known?.photos || !length;

  const matching = () => model.classes.map((x) => x.lineage).filter((x) => x.at(-1).toLowerCase().includes(typed));
  const offered = known ? [] : (typed ? matching() : lesson.likely).slice(0, MOST_SUGGESTIONS);
  fill(byId("teach-suggestions"), offered.map((x) => button(spoken(x), "small", () => pick(x))));
}

function pick(lineage) {
  [name.value, parent.value] = [pathOf(lineage.slice(-1)), keyOf(lineage.slice(0, -1))];
  showPlan();
  name.focus();
}

name.addEventListener("input", () => {
  if (!lesson.isPlaced) {
    const same = model.classes.filter((x) => x.lineage.at(-1) === name.value.trim());
    const inside = same.length === 1 ? same[0].lineage.slice(0, -1) : lesson.inside;
    parent.value = keyOf(find(inside) ? inside : []);
  }
  showPlan();
});
parent.addEventListener("change", () => {
  lesson.isPlaced = true;
  showPlan();
});
byId("teach-choose").onclick = () => chooseFiles(addToLesson);
byId("teach-camera").onclick = () => useCamera(addToLesson, false);
