// One photo on the screen that finds objects: its boxes, their counts, and what can be done with them.

import { Refusal, upload } from "../../api.js";
import { board } from "./board.js";
import { ask } from "../../dialogs.js";
import { ARROWS, button, byId, fill, icon, make } from "../../dom.js";
import { closeEditor, isTyping, openEditor, typeName } from "./editor.js";
import { editing, sameAs } from "./edits.js";
import { teachBoxes } from "./lesson.js";
import { find, model } from "../../model.js";
import { lookOf, palette } from "./palette.js";
import { keyOf } from "../../paths.js";
import { sendable, thumbnail } from "../../photos.js";
import { teach as teachPhotos } from "../teach.js";
import { count } from "../../words.js";

const [STEP, ZOOM] = [0.005, 1.6]; // Of a side, and a factor.

const products = () => model.classes.filter((x) => x.normal);
let edited = null; // The sheet that has the editor.

/** `onTaught` hears whether a warning is about one of its boxes. */
export function sheetFor(photo, { onClose, onTaught }) {
  const [state, warning] = [make("p", { class: "muted", role: "status" }, "Looking…"), make("p", { class: "warning", hidden: true })];
  const [counts, actions] = [make("ul", { class: "counts", "aria-label": "Counts" }), make("div", { class: "buttons changes" })];
  const view = board(thumbnail(photo, true), { onChoose: pressed, onDraw: add, onEdit: (box, corners) => change([box], { corners }) });
  const small = (content, label, act) => button(content, "small quiet", act, { "aria-label": label });
  const zoom = (factor) => view.zoom(factor, [...chosen][0]);
  const heading = make("div", { class: "heading" }, make("h2", {}, photo.name),
    small("−", "Zoom out", () => zoom(1 / ZOOM)), small("+", "Zoom in", () => zoom(ZOOM)), small(icon("close"), `Close ${photo.name}`, askToClose));
  const side = make("div", { class: "side" }, heading, state, warning, actions, counts);
  const element = make("article", { class: "panel scene", "aria-label": photo.name, onkeydown: onKey }, view.element, side);
  const edits = editing();
  let [answer, chosen, flags, lessons] = [null, new Set(), new Map(), 0];

  const boxes = () => (answer ? edits.boxesOn(answer) : []);
  const withKeys = (keys) => boxes().filter((x) => keys.has(x.key));

  async function look(words) {
    const [{ revision }, asked] = [model, lessons];
    try {
      const sent = await sendable(photo);
      const [own] = photo.fault ? [{ error: photo.fault }] : await upload("look", [sent], words ? { words } : {});
      if (own.error) throw new Refusal(`It cannot be read: ${own.error}.`);
      if (asked !== lessons) return; // It is from before this photo's own lesson.
      const held = withKeys(chosen);
      answer = own;
      chosen = new Set(held.map((x) => sameAs(x.corners, boxes())?.key).filter(Boolean));
      if (held.length && !chosen.size) choose([]);
      fill(warning, model.finder_warning).hidden = Boolean(words) || !model.finder_warning;
      redraw();
    } catch (error) {
      fill(state, error.message).className = "fault";
    }
    sheet.seen = { revision, words };
  }

  function redraw() {
    if (!answer) return;
    const [all, kinds] = [boxes(), new Map()];
    for (const box of all) kinds.set(keyOf(box.lineage), [...(kinds.get(keyOf(box.lineage)) ?? []), box]);
    fill(counts, [...kinds.keys()].sort().map((key) => {
      const [alike, { name, tag, hue }] = [kinds.get(key), lookOf(kinds.get(key)[0].lineage)];
      const parts = [make("span", { class: `key ${alike[0].lineage ? "" : "nameless"}`, "--hue": hue }, tag), make("span", {}, name), make("b", {}, `${alike.length}`)];
      return make("li", {}, button(parts, "quiet", (event) => choose(alike, event), { "aria-label": `Choose all ${name}: ${alike.length}`, title: "Choose all of these" }));
    }));
    const ifNone = products().length ? " Draw a box around any that it missed." : " Draw a box around each one to teach it.";
    const advice = model.read_only ? "" : all.length ? " Press one to name or correct it." : ifNone;
    fill(state, `${count(all.length, "object")}.${advice}`).className = "muted";
    const isTaught = answer.marked.length > 0 && edits.isEmpty();
    fill(actions, [
      all.length > 0 && button("Teach these boxes", "small primary", () => teach()),
      button("Draw a box", "small", startDrawing, { "aria-pressed": view.element.matches(".drawing") }),
      button("Teach as empty", "small", () => teach([])),
      products().length > 0 && button("Teach as good", "small", teachAsGood),
      edits.canUndo() && button("Undo the edit", "small quiet", () => stepEdits("undo")),
      isTaught && make("span", { class: "tag good" }, icon("check"), all.every((x) => x.isTaught) ? "Taught" : "Taught, but for the dashed boxes"),
    ]);
    view.element.classList.toggle("has-taught", all.some((x) => x.isTaught));
    view.show(answer.size, all, chosen, (box) => ({ ...lookOf(box.lineage), flag: flags.get(`${box.corners}`) }));
  }

  function pressed(box, event) {
    const isAdding = box && (event.shiftKey || event.ctrlKey || event.metaKey);
    const others = isAdding ? withKeys(chosen).filter((x) => x.key !== box.key) : [];
    choose(box && !(isAdding && chosen.has(box.key)) ? [...others, box] : others, event);
  }

  /** With a finger, the field waits to be pressed: the phone's keyboard would hide the box. */
  function choose(some, event) {
    if (model.read_only) return;
    if (edited !== sheet) edited?.letGo();
    [edited, chosen] = [sheet, new Set(some.map((x) => x.key))];
    const now = () => some.map((x) => boxes().find(({ key }) => key === x.key) ?? sameAs(x.corners, boxes()) ?? x);
    const leave = () => deselect(some[0].key);
    const name = (lineage) => {
      edits.change(now(), { lineage: (palette.last = lineage) });
      redraw();
    };
    if (some.length) openEditor(actions, { boxes: some, name, leave, remove: () => remove(now()) });
    else closeEditor();
    redraw();
    if (!some.length) return;
    view.focus(some.at(-1).key);
    if (event && getComputedStyle(view.element).position === "sticky") element.scrollIntoView(); // The form is below.
    view.reveal(some.at(-1).key);
    if (event && !palette.lineages.length && !matchMedia("(pointer: coarse)").matches) typeName();
  }

  function deselect(key) {
    choose([]);
    view.focus(key);
  }

  function letGo() {
    chosen = new Set();
    redraw();
  }

  function add(corners) {
    view.element.classList.remove("drawing");
    choose([edits.add(corners, palette.last)], true);
  }

  function change(some, fields) {
    edits.change(some, fields);
    choose(withKeys(new Set(some.map((x) => x.key))));
  }

  function remove(some) {
    edits.change(some, { corners: null });
    deselect();
  }

  function stepEdits(way) {
    edits[way]();
    deselect();
  }

  function startDrawing({ detail: clicks }) {
    if (!clicks) return add([0.4, 0.4, 0.6, 0.6].map((x, i) => Math.round(x * answer.size[i % 2]))); // The arrows then place it.
    view.element.classList.toggle("drawing");
    redraw();
  }

  function nudge(some, way, isResizing) {
    const shift = way.map((x, i) => x * Math.ceil(STEP * answer.size[i]));
    for (const box of some) {
      const [left, top, right, bottom] = box.corners;
      const resized = view.tidied([left, top, Math.max(right + shift[0], left + 2), Math.max(bottom + shift[1], top + 2)]);
      edits.change([box], { corners: isResizing ? resized : view.moved(box.corners, shift) });
    }
    redraw();
  }

  function onKey(event) {
    const { key, target, shiftKey } = event;
    const [isCommand, isField] = [event.ctrlKey || event.metaKey, target.matches("input")];
    const some = chosen.size ? withKeys(chosen) : boxes().filter((x) => x.key === view.focused());
    const lineage = /^[1-9]$/.test(key) && palette.lineages[key - 1];
    const pick = () => {
      palette.last = lineage;
      if (some.length) change(some, { lineage });
    };
    const commands = {
      Enter: () => teach(),
      ...(isField && isTyping() ? {} : { z: () => stepEdits(shiftKey ? "redo" : "undo"), y: () => stepEdits("redo") }),
      ...(isField ? {} : { a: () => choose(boxes(), event) }),
    };
    const keys = {
      Escape: () => deselect(),
      ...(isField ? {} : { "+": () => zoom(ZOOM), "=": () => zoom(ZOOM), "-": () => zoom(1 / ZOOM) }),
      ...(!isField && lineage ? { [key]: pick } : {}),
      ...(isField || !some.length ? {} : { Delete: () => remove(some), Backspace: () => remove(some) }),
      ...(!isField && some.length && ARROWS[key] ? { [key]: () => nudge(some, ARROWS[key], shiftKey) } : {}),
    };
    if (!answer || model.read_only || event.altKey) return;
    const act = isCommand ? commands[key.length > 1 ? key : key.toLowerCase()] : keys[key];
    if (act) {
      event.preventDefault();
      act();
    } else if (!isCommand && !isField && chosen.size && /^\S$/u.test(key)) {
      typeName(); // The key then goes there.
    }
  }

  async function teach(given) {
    choose([]);
    await closeEditor();
    const taught = given ?? boxes();
    const falseFinds = edits.falseFinds(answer);
    const flagged = await teachBoxes(photo, taught, falseFinds);
    if (!flagged) return;
    // Until the server answers anew, the lesson stands for what it will say.
    const marked = taught.filter((x) => x.lineage).map((x) => ({ box: x.corners, lineage: x.lineage }));
    const bare = (marked.length ? falseFinds : [[0, 0, ...answer.size]]).map((box) => ({ box, lineage: null }));
    answer = { ...answer, objects: [], marked: [...marked, ...bare] };
    [flags, sheet.seen] = [flagged, null];
    lessons += 1;
    edits.clear();
    redraw();
    onTaught(flags.size > 0);
  }

  async function teachAsGood() {
    const found = answer.objects.find((x) => find(x.lineage)?.normal)?.lineage;
    const picked = found ?? (products().length === 1 ? products()[0].lineage : undefined);
    await teachPhotos({ title: "A good part", photos: [photo], picked, likely: products().map((x) => x.lineage), isNormal: true });
  }

  async function askToClose() {
    choose([]);
    await closeEditor();
    if (edits.isEmpty() || (await ask(byId("discard"), `Close ${photo.name}?`, () => true))) close();
  }

  function close() {
    if (edited === sheet) choose([]);
    element.remove();
    onClose();
  }

  /** Until the server answers anew, its last answer follows too. */
  function follow(moved) {
    edits.follow(moved);
    if (!answer) return;
    answer.marked = answer.marked.filter((x) => !x.lineage || (x.lineage = moved(x.lineage)));
    for (const found of answer.objects) found.unfamiliar ||= !(found.lineage = moved(found.lineage) ?? []).length;
    redraw();
  }

  const hasEdits = () => !edits.isEmpty() || (edited === sheet && isTyping());
  const sheet = { element, look, letGo, follow, close, hasEdits, focus: view.focus, seen: null };
  return sheet;
}
