// The dialogs that rename, move, merge and forget a class. Each resolves once the tree is up to date.

import { post, Refusal } from "../api.js";
import { askToChange } from "../changes.js";
import { byId } from "../dom.js";
import { find } from "../model.js";
import { isWithin, keyOf, splitPath, wholePath } from "../paths.js";
import { classField } from "../search.js";
import { count, spoken } from "../words.js";

const target = classField(byId("move-target"));

/** What is typed is one name, slashes and all. */
export function rename(lineage) {
  const name = byId("rename-name");
  name.value = lineage.at(-1);
  const done = relocate("rename", `Rename ${lineage.at(-1)}`, lineage, () => [[...lineage.slice(0, -1), name.value.trim()]]);
  name.select();
  return done;
}

export const move = (lineage) => choosePlace(lineage, "Move", "Destination", (place) => [[...place, lineage.at(-1)]]);

export const merge = (lineage) => choosePlace(lineage, "Merge", "Into", (place) => {
  if (!place.length) throw new Refusal("Choose the class to merge it into.");
  return [place, true];
});

function choosePlace(lineage, verb, label, read) {
  target.open(verb === "Move" ? lineage.slice(0, -1) : [], (x) => !isWithin(x, lineage));
  [byId("move-label").textContent, byId("move-submit").textContent] = [label, verb];
  byId("move-target").placeholder = verb === "Move" ? "The top level" : "The class that stays";
  const done = relocate("move", `${verb} ${spoken(lineage)}`, lineage, () => {
    const place = target.lineage;
    if (place.length && !find(place)) throw new Refusal(`${spoken(place)} is no longer there. Choose another class.`);
    return read(place);
  });
  byId("move-target").select();
  return done;
}

export async function forget(lineage) {
  const redraw = () => {
    const { below, total } = find(lineage) ?? {};
    const also = below ? ` and the ${count(below, "class", "classes")} inside it` : "";
    const photos = total ? `, learned from ${count(total, "photo")}` : "";
    byId("forget-text").textContent = `This removes ${spoken(lineage)}${also}${photos}. You can undo that.`;
    return Boolean(find(lineage));
  };
  const send = (fields, options) => post("forget", { name: lineage, ...fields }, options);
  redraw();
  await askToChange(byId("forget"), `Forget ${lineage.at(-1)}?`, send, { redraw });
}

/** `read` returns the new lineage, and whether to merge. Resolves to where the class then is. */
async function relocate(dialog, title, old, read) {
  const send = (fields, options) => {
    const [lineage, isMerge] = read();
    const merge = Boolean(isMerge || fields.merge);
    if (!lineage.at(-1)) throw new Refusal("The name is empty. Type one.");
    if (keyOf(lineage) === keyOf(old)) throw new Refusal(`That is ${spoken(old)} as it is now.`);
    // The server would put it inside a class that is there, as mv does.
    if (find(lineage) && !merge) throw new Refusal(`${spoken(lineage)} exists already.`, { retry_with: "merge" });
    // A single name could also mean a class of that name further down.
    return post("move", { old, new: lineage.length > 1 ? lineage : wholePath(lineage), ...fields, merge }, options);
  };
  const outcome = await askToChange(byId(dialog), title, send, { redraw: () => Boolean(find(old)) });
  return outcome?.change ? splitPath(outcome.change.classes[1]) : old;
}
