// What the page knows of the model: the answer of /classes, with its tree linked up.

import { get } from "./api.js";

export const model = { classes: [], history: [], revision: null };

const listeners = [];
let byKey = new Map();
let asked = 0;

// A name may hold a slash, so a joined path would not do.
export const keyOf = (lineage) => JSON.stringify(lineage);
export const find = (lineage) => byKey.get(keyOf(lineage));
export const isWithin = (lineage, branch) => branch.every((name, level) => lineage[level] === name);
/** In a path, a slash within a name is written twice. */
export const pathOf = (lineage) => lineage.map((name) => name.replaceAll("/", "//")).join("/");
export const wholePath = (lineage) => `/${pathOf(lineage)}`;
export const splitPath = (text) =>
  (text.replace(/^\/+|\/+$/g, "").match(/(?:[^/]|\/\/)+/g) ?? []).map((x) => x.replaceAll("//", "/").trim()).filter(Boolean);
/** A change that was undone is gone from the history. */
export const stands = (change) => model.history.some((x) => JSON.stringify(x) === JSON.stringify(change));
export const onChange = (listener) => listeners.push(listener);

export async function refresh() {
  const mine = ++asked;
  const answer = await get("classes");
  if (mine !== asked && model.revision !== null) return; // A newer answer is on its way.
  Object.assign(model, answer);
  byKey = new Map(model.classes.map((x) => [keyOf(x.lineage), Object.assign(x, { below: 0, total: 0 })]));
  for (const { lineage, photos } of model.classes) {
    for (let level = 1; level <= lineage.length; level++) {
      const branch = find(lineage.slice(0, level));
      branch.total += photos ?? 0;
      if (level < lineage.length) branch.below += 1;
    }
  }
  for (const listener of listeners) listener();
}
