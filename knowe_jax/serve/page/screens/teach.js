// The dialog for a lesson: a correction, a named group, a new class or more photos.

import { Refusal, upload } from "../api.js";
import { useCamera } from "../camera.js";
import { askToChange } from "../changes.js";
import { button, byId, fill, icon, make, showProgress } from "../dom.js";
import { find, model } from "../model.js";
import { nameFields } from "../names.js";
import { asTaken, photoOf, prepare, sendable, thumbnail } from "../photos.js";
import { chooseFiles } from "../picking.js";
import { count, spoken } from "../words.js";

const MOST_THUMBNAILS = 6;

const dialog = byId("teach");
const progress = dialog.querySelector(".progress");
const [name, description, replace, normal] = ["name", "description", "replace", "normal"].map((x) => byId(`teach-${x}`));
const fields = nameFields(name, byId("teach-parent"), { onMeant: (lineage) => showPlan((lesson.meant = lineage)) });
let lesson;

/**
 * Resolves to the history's new entry, or to nothing. `naming` is what `nameFields` opens with.
 * With `isAtOnce`, a plainly new name is taught without asking.
 */
export async function teach({ title, photos = [], isAtOnce = false, isNormal = false, seen, ...naming }) {
  lesson = { photos: [...photos], meant: naming.picked };
  [description.value, replace.checked, normal.checked, progress.hidden] = ["", false, isNormal, true];
  byId("teach-describing").hidden = !model.reads_names;
  fields.open(naming);
  fields.show();
  showPhotos();
  const { lineage, question } = isAtOnce ? await fields.meant().catch(() => ({})) : {};
  const options = { redraw: showPlan, isAtOnce: lineage && !find(lineage) && !question, seen };
  return (await askToChange(dialog, title, send, options))?.change;
}

export const addPhotos = (lineage) =>
  teach({ title: `More of ${lineage.at(-1)}`, picked: lineage, isPlaced: true, isNormal: find(lineage).normal > 0 });

export function takeBack(photo, seen) {
  const send = async (extra, options) => upload("forget-photos", [await sendable(photo)], { may_remove: false, ...extra }, options);
  return askToChange(byId("take-back"), `Take ${photo.name} back?`, send, { isAtOnce: true, seen });
}

export const isTeaching = () => dialog.open;

export function addToLesson(files) {
  if (!progress.hidden) return;
  lesson.photos.unshift(...files.map(photoOf)); // In front, where they are shown.
  dialog.querySelector(".error").hidden = true;
  showPhotos();
}

async function send(extra, { wish, ...options }) {
  const { photos } = lesson;
  const { lineage, question } = await fields.meant();
  if (!photos.length && !model.reads_names) throw new Refusal("This model learns from photos. Add one or more.");
  if (question && !extra.force) throw new Refusal(`${question} If that is meant, choose it from the list.`, { retry_with: "force" });
  const given = {
    lineage,
    add: !(find(lineage) && replace.checked),
    may_remove: false,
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
    const outcome = await upload("teach", files, given, { ...options, onProgress });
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
  const [lineage, { length }] = [lesson.meant ?? [], lesson.photos];
  const [known, typed] = [find(lineage), lineage.at(-1)];
  const source = length ? `, from ${count(length, "photo")}` : model.reads_names ? ", from its name alone" : "";
  const plan = known ? `More of the known class ${spoken(lineage)}` : `A new class, ${spoken(lineage)}`;
  byId("teach-plan").textContent = typed ? `${plan}${source}.` : length ? "" : "Five photos are a good start.";
  byId("teach-replacing").hidden = !known?.photos || !length;
  byId("teach-inspecting").hidden = !length || model.head !== "tree";
}

byId("teach-choose").onclick = () => chooseFiles(addToLesson);
byId("teach-camera").onclick = () => useCamera(addToLesson, false);
