// Picking a class by typing any words of its whole path.

import { fill, make } from "./dom.js";
import { model } from "./model.js";
import { folded } from "./paths.js";
import { count, spoken } from "./words.js";

const MOST_OPTIONS = 50;

/** The classes whose paths hold every word of `text`. */
export function matching(text) {
  const words = folded(text).split(/[\s/›]+/).filter(Boolean);
  return model.classes.filter(({ searched }) => words.every((word) => searched.includes(word)));
}

/** Their lineages: first those that are called so, then those whose own names start so. */
export function bestMatching(text) {
  const typed = folded(text.trim());
  const rank = ({ searched, called }) => ([called, searched].includes(typed) ? 0 : called.startsWith(typed) ? 1 : 2);
  return matching(text).sort((a, b) => rank(a) - rank(b)).map((x) => x.lineage);
}

/** Make a combobox of `input`, with its list in the element that `aria-controls` names. */
export function suggesting(input, onPick) {
  const list = document.getElementById(input.getAttribute("aria-controls"));
  let [offered, active] = [[], -1];

  function activate(row) {
    active = row;
    [...list.children].forEach((option, own) => option.setAttribute("aria-selected", own === row));
    if (row < 0) return input.removeAttribute("aria-activedescendant");
    input.setAttribute("aria-activedescendant", list.children[row].id);
    list.children[row].scrollIntoView({ block: "nearest" });
  }

  function show(lineages, isFirstActive = false) {
    offered = lineages.slice(0, MOST_OPTIONS);
    const rest = lineages.length - offered.length;
    const more = rest && make("li", { class: "muted", role: "presentation" }, `Type more to find the other ${count(rest, "class", "classes")}.`);
    fill(list, offered.map(option), more).hidden = !offered.length;
    input.setAttribute("aria-expanded", offered.length > 0);
    activate(isFirstActive && offered.length ? 0 : -1);
  }

  function option(lineage, row) {
    const above = lineage.length > 1 && make("span", { class: "muted" }, `${spoken(lineage.slice(0, -1))} › `);
    return make("li", { role: "option", id: `${list.id}-${row}`, onclick: () => pick(lineage) }, above, lineage.at(-1) ?? "The top level");
  }

  function pick(lineage) {
    onPick(lineage);
    show([]);
    input.dispatchEvent(new Event("pick"));
  }

  list.onmousedown = (event) => event.preventDefault(); // The input keeps the focus.
  input.addEventListener("keydown", (event) => {
    if (!offered.length || event.isComposing) return;
    if (event.key === "ArrowDown") activate((active + 1) % offered.length);
    else if (event.key === "ArrowUp") activate((Math.max(active, 0) + offered.length - 1) % offered.length);
    else if (["Enter", "Tab"].includes(event.key) && active >= 0) pick(offered[active]);
    else if (event.key === "Escape") show([]);
    else return;
    if (event.key !== "Tab") event.preventDefault();
    event.stopImmediatePropagation();
  });
  return show;
}

/** A field that holds a known class, or nothing for the top level. If it `takesNew`, also a new one's name. */
export function classField(input, takesNew = false) {
  let isOffered;
  const field = {
    lineage: [],
    value: () => field.lineage ?? input.value,
    set(lineage) {
      [field.lineage, input.value] = [lineage, spoken(lineage)];
      input.setCustomValidity("");
      show([]);
    },
    open(lineage, filter = () => true) {
      isOffered = filter;
      field.set(lineage);
    },
  };
  const show = suggesting(input, field.set);
  const showAll = () => show([[], ...model.classes.map((x) => x.lineage).filter(isOffered)]);
  input.addEventListener("input", () => {
    const isEmpty = !input.value.trim();
    input.setCustomValidity(isEmpty || takesNew ? "" : "Choose a class from the list, or empty this for the top level.");
    field.lineage = isEmpty ? [] : null;
    if (isEmpty) showAll();
    else show(bestMatching(input.value).filter(isOffered), !takesNew);
  });
  input.addEventListener("keydown", (event) => event.key === "ArrowDown" && showAll());
  input.addEventListener("click", () => {
    if (!field.lineage) return;
    input.select();
    showAll();
  });
  return field;
}
