// The dialog for a lesson: a correction, a named group, a new class or more photos.

import { Refusal, upload } from "../api.js";
import { useCamera } from "../camera.js";
import { askToChange, changeAtOnce } from "../changes.js";
import { button, byId, fill, icon, make, showProgress } from "../dom.js";
import { find, model } from "../model.js";
import { folded, pathOf, wholePath } from "../paths.js";
import { asTaken, photoOf, prepare, thumbnail } from "../photos.js";
import { chooseFiles } from "../picking.js";
import { bestMatching, classField, suggesting, typedPath } from "../search.js";
import { count, spoken } from "../words.js";

const MOST_THUMBNAILS = 6;

const dialog = byId("teach");
const progress = dialog.querySelector(".progress");
const [name, description, replace, normal] = ["name", "description", "replace", "normal"].map((x) => byId(`teach-${x}`));
const [parent, suggest] = [classField(byId("teach-parent")), suggesting(name, pick)];
let lesson;

/**
 * Resolves to the history's new entry, or to nothing. `inside` is only a first guess unless
 * `isPlaced`: typing a known class's name then goes to wherever that class is. With `isAtOnce`, a
 * name that leaves nothing to choose is taught without asking.
 */
export async function teach({ title, photos = [], inside = [], called = "", isPlaced = false, likely = [], isAtOnce = false, isNormal = false }) {
  lesson = { photos: [...photos], inside, isPlaced, likely };
  [name.value, description.value, replace.checked, progress.hidden] = [called, "", false, true];
  normal.checked = isNormal;
  byId("teach-describing").hidden = !model.reads_names;
  parent.open(inside);
  if (isAtOnce) followName();
  else suggest(called ? [] : likely);
  showPhotos();
  const lineage = chosen();
  const isPlainlyNew = () =>
    (lineage.length === 1 || find(lineage.slice(0, -1))) && !model.classes.some((x) => x.called === folded(lineage.at(-1)));
  const outcome = await askToChange(dialog, title, send, { redraw: showPlan, isAtOnce: isAtOnce && called && isPlainlyNew() });
  return outcome?.change;
}

export const addPhotos = (lineage) =>
  teach({ title: `More of ${lineage.at(-1)}`, inside: lineage.slice(0, -1), called: lineage.at(-1), isPlaced: true, isNormal: find(lineage).normal > 0 });

/** The model knows a photo by the very file that it was taught from. */
export const takeBack = (photo) => changeAtOnce((fields) => upload("forget-photos", [photo.asTaught], fields));

export const isTeaching = () => dialog.open;

export function addToLesson(files) {
  if (!progress.hidden) return;
  lesson.photos.unshift(...files.map(photoOf)); // In front, where they are shown.
  dialog.querySelector(".error").hidden = true;
  showPhotos();
}

/** The name may be a path, as on the command line. One that starts at the top needs no parent. */
function chosen() {
  const [inside, text] = [parent.lineage, name.value.trim()];
  const path = typedPath(text);
  if (!path.length || find([...inside, text])) return [...inside, text]; // A known name may hold a slash.
  const isWhole = text.startsWith("/") || (path.length > 1 && find([path[0]]) && !find([...inside, path[0]]));
  return isWhole ? path : [...inside, ...path];
}

async function send(extra, { wish, ...options }) {
  const { photos } = lesson;
  if (!photos.length && !model.reads_names) throw new Refusal("This model learns from photos. Add one or more.");
  const lineage = chosen();
  const fields = {
    ...(find(lineage)
      ? { label: wholePath(lineage), add: !replace.checked }
      : { label: pathOf(lineage.slice(-1)), under: wholePath(lineage.slice(0, -1)) }),
    by_name: !photos.length,
    normal: normal.checked && photos.length > 0,
    description: description.value.trim(),
    skip_unreadable: true,
    ...extra,
  };
  const onProgress = (now) =>
    showProgress(progress, now ? "Looking at photos" : "Learning", now?.done, now?.total);
  progress.hidden = false;
  try {
    const good = await prepare(photos, wish, (done, total) => showProgress(progress, "Preparing photos", done, total));
    const [files, unsent] = [await asTaken(good), photos.filter((photo) => photo.fault)];
    if (unsent.length && !good.length) throw new Refusal(`Cannot send ${unsent[0].name}: ${unsent[0].fault}.`);
    onProgress();
    const outcome = await upload("teach", files, fields, { ...options, onProgress });
    good.forEach((photo, row) => (photo.asTaught = files[row]));
    const skipped = unsent.map((x) => ({ kind: "skipped", classes: [], photos: [x.name], count: 1, cause: x.fault }));
    return { ...outcome, notes: [...skipped, ...outcome.notes] };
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
  const [known, typed] = [find(lineage), lineage.at(-1)];
  const source = length ? `, from ${count(length, "photo")}` : model.reads_names ? ", from its name alone" : "";
  const plan = known ? `More of the known class ${spoken(lineage)}` : `A new class, ${spoken(lineage)}`;
  byId("teach-plan").textContent = typed ? `${plan}${source}.` : length ? "" : "Five photos are a good start.";
  byId("teach-replacing").hidden = !known?.photos || !length;
  byId("teach-inspecting").hidden = !length || model.head !== "tree";
}

function pick(lineage) {
  name.value = lineage.at(-1);
  parent.set(lineage.slice(0, -1));
  showPlan();
}

function followName() {
  const text = name.value.trim();
  if (!lesson.isPlaced) {
    const same = model.classes.filter((x) => x.lineage.at(-1) === text);
    const inside = same.length === 1 ? same[0].lineage.slice(0, -1) : lesson.inside;
    parent.set(find(inside) ? inside : []);
  }
  suggest(text ? bestMatching(text) : lesson.likely);
  showPlan();
}

name.addEventListener("input", followName);
for (const event of ["input", "pick"]) {
  byId("teach-parent").addEventListener(event, () => {
    lesson.isPlaced = true;
    showPlan();
  });
}
byId("teach-choose").onclick = () => chooseFiles(addToLesson);
byId("teach-camera").onclick = () => useCamera(addToLesson, false);
