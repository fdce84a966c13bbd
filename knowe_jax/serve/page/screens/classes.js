// The screen with the tree of classes and the history.

import { did, step } from "../changes.js";
import { button, byId, fill, icon, make } from "../dom.js";
import { find, model, onChange } from "../model.js";
import { keyOf, splitPath } from "../paths.js";
import { forget, merge, move, rename } from "./rearrange.js";
import { matching } from "../search.js";
import { addPhotos, teach } from "./teach.js";
import { count, described, spoken, when } from "../words.js";

const MOST_ROWS = 500;
const MOST_UNFOLDED = 40; // A larger tree starts with its top level alone.

const [tree, search] = [byId("tree"), byId("class-search")];
const unfolded = new Map();
let chosen = null;

const isOpen = (lineage) => unfolded.get(keyOf(lineage)) ?? model.classes.length <= MOST_UNFOLDED;
const ancestors = (lineage) => lineage.slice(1).map((_, level) => lineage.slice(0, level + 1));
const nameButton = (key) => [...tree.children].find((row) => row.dataset.key === key)?.querySelector(".name");

export async function addClass(photos = [], inside = []) {
  const change = await teach({ title: "Add a class", photos, inside, isPlaced: true });
  if (change) reveal(splitPath(change.classes[0]));
}

function drawTree() {
  const focused = document.activeElement.closest("#tree li")?.dataset.key;
  const typed = search.value.trim();
  const rows = typed ? matching(typed) : model.classes.filter(({ lineage }) => ancestors(lineage).every(isOpen));
  fill(tree, rows.slice(0, MOST_ROWS).map((known) => row(known, Boolean(typed))));
  const rest = rows.length - MOST_ROWS;
  byId("tree-note").textContent = rest > 0 ? `Search to find the other ${count(rest, "class", "classes")}.`
    : rows.length ? "" : "No class has those words in its path.";
  nameButton(focused)?.focus();
}

function row({ lineage, below, total, named }, isFlat) {
  const [key, name] = [keyOf(lineage), lineage.at(-1)];
  const isChosen = key === chosen && !model.read_only;
  const facts = [below && count(below, "class", "classes"), total ? count(total, "photo") : named && "name alone"];
  const choose = () => {
    chosen = isChosen ? null : key;
    if (model.read_only) fold(lineage, !isOpen(lineage));
    else drawTree();
  };
  const twisty = below && !isFlat
    ? button(icon("arrow"), "twisty quiet", () => fold(lineage, !isOpen(lineage)),
      { "aria-expanded": isOpen(lineage), "aria-label": `Classes in ${name}`, tabindex: -1 })
    : make("span", { class: "twisty" });
  const words = [make("span", {}, isFlat ? spoken(lineage) : name), make("small", {}, facts.filter(Boolean).join(" · "))];
  const look = `${below ? "branch" : ""} ${isChosen ? "chosen" : ""}`;
  return make(
    "li",
    { class: look, "data-key": key, "aria-level": lineage.length, "--depth": isFlat ? 0 : lineage.length - 1 },
    twisty,
    button(words, "name quiet", choose, { "aria-expanded": isChosen }),
    isChosen && actions(lineage),
  );
}

function actions(lineage) {
  const forgetIt = async () => {
    await forget(lineage);
    if (!find(lineage)) (nameButton(keyOf(lineage.slice(0, -1))) ?? search).focus();
  };
  return make("div", { class: "buttons" }, [
    button("Add photos", "small", () => addPhotos(lineage)),
    button("Add a class inside", "small", () => addClass([], lineage)),
    button("Rename", "small", async () => reveal(await rename(lineage))),
    button("Move", "small", async () => reveal(await move(lineage))),
    button("Merge", "small", async () => reveal(await merge(lineage))),
    button("Forget", "small danger", forgetIt),
  ]);
}

function fold(lineage, shouldOpen) {
  unfolded.set(keyOf(lineage), shouldOpen);
  drawTree();
}

function reveal(lineage) {
  for (const branch of ancestors(lineage)) unfolded.set(keyOf(branch), true);
  chosen = keyOf(lineage);
  drawTree();
  nameButton(chosen)?.focus();
}

function entry(change, route) {
  const note = `${when(change)}${did("make", change) ? " · by you" : ""}${route === "redo" ? " · undone" : ""}`;
  const words = make("span", { class: "entry" }, make("span", {}, described(change)), make("small", {}, note));
  const action = route && button(route === "undo" ? "Undo" : "Redo", "small changes", (click) => step(click, route, change));
  return make("li", { class: route ?? "" }, words, action);
}

function drawAbout() {
  const { history, next_undo: last, next_redo: undone } = model;
  const entries = history.map((change) => entry(change, change.number === last?.number ? "undo" : null));
  fill(byId("history"), undone && entry(undone, "redo"), entries.reverse());
  byId("model-encoder").textContent = model.encoder;
  byId("model-head").textContent = model.head;
}

tree.addEventListener("keydown", (event) => {
  if (!event.target.matches(".name")) return;
  const item = event.target.closest("li");
  const lineage = JSON.parse(item.dataset.key);
  const go = (other) => other?.querySelector(".name").focus();
  const isUnfolded = find(lineage).below && isOpen(lineage);
  const act = {
    ArrowDown: () => go(item.nextElementSibling),
    ArrowUp: () => go(item.previousElementSibling),
    Home: () => go(tree.firstElementChild),
    End: () => go(tree.lastElementChild),
    ArrowRight: () => (isUnfolded ? go(item.nextElementSibling) : fold(lineage, true)),
    ArrowLeft: () => (isUnfolded ? fold(lineage, false) : nameButton(keyOf(lineage.slice(0, -1)))?.focus()),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
});
search.addEventListener("input", drawTree);
byId("class-add").onclick = () => addClass();
onChange(drawTree);
onChange(drawAbout);
