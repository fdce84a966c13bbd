// The dialogs that rename, move and forget a class. Each resolves once the tree is up to date.

import { post, Refusal } from "./api.js";
import { announce } from "./changes.js";
import { ask, listClasses } from "./dialogs.js";
import { byId } from "./dom.js";
import { find, isWithin, keyOf, wholePath } from "./model.js";
import { count, spoken } from "./words.js";

export function rename(lineage) {
  const name = byId("rename-name");
  name.value = lineage.at(-1);
  const done = relocate("rename", `Rename ${lineage.at(-1)}`, lineage, () => [[...lineage.slice(0, -1), name.value.trim().replaceAll("//", "/")]]);
  name.select();
  return done;
}

export function move(lineage) {
  const [target, merge] = [byId("move-target"), byId("move-merge")];
  listClasses(target, lineage.slice(0, -1), (x) => !isWithin(x, lineage));
  merge.checked = false;
  return relocate("move", `Move ${lineage.at(-1)}`, lineage, () => {
    const place = JSON.parse(target.value);
    if (merge.checked && !place.length) throw new Refusal("Choose the class to merge it with.");
    return merge.checked ? [place, true] : [[...place, lineage.at(-1)]];
  });
}

export async function forget(lineage) {
  const { below } = find(lineage);
  const also = below ? ` and the ${count(below, "class", "classes")} inside it` : "";
  byId("forget-text").textContent = `This removes ${spoken(lineage)}${also}. You can undo that.`;
  const outcome = await ask(byId("forget"), `Forget ${lineage.at(-1)}?`, () => post("forget", { name: lineage }));
  if (outcome) await announce(outcome);
}

/** `read` returns the new lineage, and whether to merge. Resolves to where the class then is. */
async function relocate(dialog, title, old, read) {
  let lineage, isMerge;
  const outcome = await ask(byId(dialog), title, (extra) => {
    [lineage, isMerge = false] = read();
    const merge = isMerge || Boolean(extra.merge);
    if (!lineage.at(-1)) throw new Refusal("The name is empty. Type one.");
    if (keyOf(lineage) === keyOf(old)) throw new Refusal(`That is ${spoken(old)} as it is now.`);
    // The server would put it inside a class that is there, as mv does.
    if (find(lineage) && !merge) throw new Refusal(`${spoken(lineage)} exists already.`, 0, "merge");
    // A single name could also mean a class of that name further down.
    return post("move", { old, new: lineage.length > 1 ? lineage : wholePath(lineage), ...extra, merge });
  });
  if (outcome) await announce(outcome);
  return outcome ? lineage : old;
}
