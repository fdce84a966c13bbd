// What the page knows of the model: the answer of /classes, with its tree linked up.

import { get } from "./api.js";
import { folded, isWithin, keyOf, splitPath } from "./paths.js";
import { spoken } from "./words.js";

export const model = { classes: [], history: [], revision: null };

const listeners = [];
let byKey = new Map();
let endings = new Map();
let [asked, answered] = [0, 0];

export const find = (lineage) => byKey.get(keyOf(lineage));
/** A change that was undone is gone from the history. */
export const stands = (change) => model.history.some((x) => keyOf(x) === keyOf(change));
/** A listener gets a function from a lineage to what it has become, which is null if its class has gone. */
export const onChange = (listener) => listeners.push(listener);

/** The shortest ending of a path that tells it from the others, of at least `fewest` names. */
export function shortly(lineage, fewest = 1) {
  let levels = fewest;
  while (levels < lineage.length && endings.get(keyOf(lineage.slice(-levels))) > 1) levels++;
  return spoken(lineage.slice(-levels));
}

export async function refresh() {
  const mine = ++asked;
  const answer = await get("classes");
  if (mine < answered) return; // A newer answer has overtaken it.
  answered = mine;
  if (answer.revision === model.revision && answer.problem === model.problem && answer.read_only === model.read_only) return;
  const moved = following(model.history, answer.history, byKey);
  Object.assign(model, answer);
  byKey = new Map(model.classes.map((x) => [keyOf(x.lineage), Object.assign(x, { below: 0, total: 0 })]));
  endings = new Map();
  for (const known of model.classes) {
    const { lineage, photos } = known;
    [known.searched, known.called] = [folded(lineage.join("/")), folded(lineage.at(-1))];
    for (let level = 1; level <= lineage.length; level++) {
      const ending = keyOf(lineage.slice(-level));
      endings.set(ending, (endings.get(ending) ?? 0) + 1);
      const branch = find(lineage.slice(0, level));
      branch.total += photos ?? 0;
      if (level < lineage.length) branch.below += 1;
    }
  }
  for (const listener of listeners) listener(moved);
}

function following(before, after, known) {
  const only = (some, others) => some.filter((x) => x.action === "move" && !others.some((y) => keyOf(x) === keyOf(y)));
  const undone = only(before, after).filter((x) => x.number >= after[0].number && !x.merged).reverse();
  const moves = [...undone.map((x) => [...x.classes].reverse()), ...only(after, before).map((x) => x.classes)];
  return (lineage) => {
    const now = moves.map((x) => x.map(splitPath))
      .reduce((own, [from, to]) => (isWithin(own, from) ? [...to, ...own.slice(from.length)] : own), lineage);
    return find(now) || !known.has(keyOf(lineage)) ? now : null;
  };
}
