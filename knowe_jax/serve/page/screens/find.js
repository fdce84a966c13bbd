// The screen that finds objects, and teaches the boxes once they are right.

import { Refusal, upload } from "../api.js";
import { board } from "./boxes.js";
import { useCamera } from "../camera.js";
import { askToChange } from "../changes.js";
import { button, byId, fill, icon, make } from "../dom.js";
import { find, model, onChange, stands } from "../model.js";
import { keyOf, wholePath } from "../paths.js";
import { asTaken, photoOf, thumbnail } from "../photos.js";
import { chooseFiles } from "../picking.js";
import { bestMatching, meant, suggesting } from "../search.js";
import { teach as teachPhotos } from "./teach.js";
import { count, spoken } from "../words.js";

const [editor, name] = [byId("box-editor"), byId("box-name")];
const suggest = suggesting(name, (lineage) => editing.rename(lineage));
const sheets = new Set();
const products = () => model.classes.filter((x) => x.normal);
let [editing, asking] = [null, Promise.resolve()];

export function findObjects(files, list = byId("sheets")) {
  const words = byId("find-words").value.trim();
  const added = files.map(photoOf).map(sheetFor);
  list.closest("section").classList.add("filled");
  list.prepend(...added.map((sheet) => sheet.element));
  added[0].element.scrollIntoView({ block: "nearest" });
  for (const sheet of added) asking = asking.then(() => sheet.look(words)); // One at a time: each takes seconds.
}

/** A box has no `lineage` while it is unfamiliar, or has just been drawn. */
function sheetFor(photo) {
  const [picture, state, side] = [thumbnail(photo), make("p", { class: "muted", role: "status" }, "Looking…"), make("div", { class: "side" })];
  const [counts, actions] = [make("ul", { class: "counts", "aria-label": "Counts" }), make("div", { class: "buttons changes" })];
  const warning = make("p", { class: "warning", hidden: true });
  const view = board(picture, { onChoose: choose, onDraw: add, onRemove: remove });
  const close = button(icon("close"), "small quiet", dismiss, { "aria-label": `Close ${photo.name}` });
  const heading = make("div", { class: "heading" }, make("h2", {}, photo.name), close);
  const element = make("article", { class: "panel scene", "aria-label": photo.name }, view.element, fill(side, heading, state, warning, actions, counts));
  const numbers = new Map();
  let [boxes, falseFinds, chosen, size, sent, taught, product] = [[], []];

  async function look(words) {
    if (!element.isConnected) return;
    try {
      [sent] = await asTaken([photo]); // Small objects need all of its pixels.
      const rows = photo.fault ? [{ error: photo.fault }] : await upload("find", [sent], words ? { words } : {});
      if (rows[0]?.error) throw new Refusal(`It cannot be read: ${rows[0].error}.`);
      fill(warning, model.finder_warning).hidden = Boolean(words) || !model.finder_warning;
      size = rows[0]?.size ?? (sent.blob === photo.file && photo.size ? photo.size : [picture.naturalWidth, picture.naturalHeight]);
      boxes = rows.map(({ box, lineage, unfamiliar }) =>
        ({ corners: box.map((x, i) => x / size[i % 2]), lineage: unfamiliar ? null : lineage, wasFound: true }));
      product = rows.find((x) => find(x.lineage)?.normal)?.lineage;
      if (size[0]) view.element.style.setProperty("--shape", size[0] / size[1]);
      redraw();
    } catch (error) {
      fill(state, error.message).className = "fault";
    }
  }

  function lookOf({ lineage }) {
    if (!lineage) return { name: "Unfamiliar", number: "?", hue: 0 };
    if (!numbers.has(keyOf(lineage))) numbers.set(keyOf(lineage), numbers.size + 1);
    const number = numbers.get(keyOf(lineage));
    return { name: spoken(lineage), number: `${number}`, hue: (number * 222.5) % 360 };
  }

  function redraw() {
    if (!size) return;
    const kinds = new Map();
    for (const box of boxes) kinds.set(keyOf(box.lineage), [...(kinds.get(keyOf(box.lineage)) ?? []), box]);
    fill(counts, [...kinds.keys()].sort().map((key) => {
      const [alike, { name: called, number, hue }] = [kinds.get(key), lookOf(kinds.get(key)[0])];
      const tag = make("span", { class: `key ${alike[0].lineage ? "" : "nameless"}`, "--hue": hue }, number);
      return make("li", {}, tag, make("span", {}, called), make("b", {}, `${alike.length}`));
    }));
    const ifNone = products().length ? " Draw a box around any that it missed." : " Draw a box around each one to teach it.";
    const advice = model.read_only ? "" : boxes.length ? " Press one to name or correct it." : ifNone;
    state.textContent = `${count(boxes.length, "object")}.${advice}`;
    const isDrawing = view.element.matches(".drawing");
    fill(actions, size[0] > 0 && [
      button("Draw a box", "small", startDrawing, { "aria-pressed": isDrawing }),
      boxes.length ? button("Teach these boxes", "small primary", teach) : button("Teach as empty", "small", teach),
      products().length > 0 && button("Teach as good", "small", teachAsGood),
      stands(taught) && make("span", { class: "tag good" }, icon("check"), "Taught"),
    ]);
    view.show(boxes, chosen, lookOf);
  }

  async function teachAsGood() {
    const lineage = product ?? (products().length === 1 ? products()[0].lineage : []);
    const lesson = { title: "A good part", photos: [photo], inside: lineage.slice(0, -1), called: lineage.at(-1) };
    if (await teachPhotos({ ...lesson, likely: products().map((x) => x.lineage), isNormal: true })) await look("");
  }

  function startDrawing({ detail: clicks }) {
    if (!clicks) return add([0.4, 0.4, 0.6, 0.6]); // By keyboard. The arrows then place it.
    view.element.classList.toggle("drawing");
    redraw();
  }

  function add(corners) {
    if (!size?.[0] || model.read_only) return;
    view.element.classList.remove("drawing");
    boxes.push({ corners, lineage: null });
    choose(boxes.at(-1));
  }

  function choose(box) {
    if (model.read_only) return;
    if (editing !== sheet) editing?.leave();
    [editing, chosen, name.value, editor.hidden] = [sheet, box, box.lineage ? spoken(box.lineage) : "", false];
    actions.before(editor);
    suggest([]);
    redraw();
    name.focus();
    name.select();
  }

  function leave() {
    [editing, chosen, editor.hidden] = [null, null, true];
    redraw();
  }

  function rename(lineage) {
    const box = Object.assign(chosen, { lineage, isNew: !find(lineage) });
    taught = null;
    leave();
    view.focus(box);
  }

  function remove(box = chosen) {
    if (model.read_only) return;
    [boxes, taught] = [boxes.filter((x) => x !== box), null];
    if (box.wasFound) falseFinds.push({ ...box, lineage: null });
    editing?.leave();
    redraw();
    actions.querySelector("button").focus();
  }

  async function teach() {
    editing?.leave();
    const named = boxes.filter((box) => box.lineage);
    const fields = [...named, ...falseFinds].map(({ corners, lineage }) =>
      ({ box: corners.map((x, i) => Math.round(x * size[i % 2])), label: lineage && wholePath(lineage) }));
    if (!boxes.length) fields.push({ box: [0, 0, ...size], label: null });
    const fresh = [...new Set(named.filter((x) => !find(x.lineage)).map((x) => spoken(x.lineage)))];
    byId("boxes-text").textContent = [
      boxes.length
        ? `This teaches ${count(named.length, "box", "boxes")} as they are now named, so check each.`
        : "This teaches that the photo shows nothing to find. If it shows something, draw a box around that.",
      fresh.length && `New: ${fresh.join(", ")}.`,
      falseFinds.length && `${count(falseFinds.length, "false find")} will count against what is like it.`,
      named.length < boxes.length && `Left out, with no name: ${boxes.length - named.length}.`,
    ].filter(Boolean).join(" ");
    const send = (extra, options) => {
      if (!fields.length) throw new Refusal("No box has a name yet. Press one, and type what it is.");
      return upload("teach-boxes", [sent], { boxes: JSON.stringify(fields), ...extra }, options);
    };
    taught = (await askToChange(byId("boxes"), boxes.length ? "Teach these boxes?" : "Teach it as empty?", send))?.change ?? taught;
    if (taught) for (const box of named) box.wasFound = true; // Deleting it must now take it back.
    redraw();
  }

  function dismiss() {
    if (editing === sheet) leave();
    if (element.contains(editor)) byId("sheets").after(editor);
    sheets.delete(sheet);
    element.remove();
    byId("find-screen").classList.toggle("filled", sheets.size > 0);
  }

  /** Teaching the name of a class that has gone would bring it back. */
  function follow() {
    for (const box of boxes) if (box.lineage && !box.isNew && !find(box.lineage)) box.lineage = null;
    redraw();
  }

  const sheet = { element, look, leave, rename, remove, follow };
  sheets.add(sheet);
  return sheet;
}

name.addEventListener("input", () => suggest(name.value.trim() ? bestMatching(name.value) : []));
editor.onsubmit = (event) => {
  event.preventDefault();
  const [lineage, ...others] = meant(name.value);
  if (others.length) suggest([lineage, ...others], true);
  else if (lineage) editing.rename(lineage);
};
byId("box-delete").onclick = () => editing.remove();
byId("find-choose").onclick = () => chooseFiles(findObjects);
byId("find-camera").onclick = () => useCamera(findObjects, true);
onChange(() => sheets.forEach((sheet) => sheet.follow()));
