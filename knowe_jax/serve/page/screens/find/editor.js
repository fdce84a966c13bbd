// The form that names the chosen boxes. There is one, which goes to the photo that is being edited.

import { button, byId, fill, make } from "../../dom.js";
import { nameFields } from "../../names.js";
import { lookOf, palette } from "./palette.js";
import { count } from "../../words.js";

const MOST_BUTTONS = 20;

const [form, name, doubt] = ["box-editor", "box-name", "box-doubt"].map(byId);
const fields = nameFields(name, byId("box-parent"), { more: () => palette.lineages, onPick: (x) => finish(x) });
let [job, isTyped, wasAsked, saving] = [null, false, false, Promise.resolve()];

/** `own` has the `boxes`, and the functions `name(lineage)`, `remove` and `leave`. */
export function openEditor(before, own) {
  closeEditor();
  const [first, isAlike] = [own.boxes[0].lineage, new Set(own.boxes.map((x) => `${x.lineage}`)).size === 1];
  [job, form.hidden, doubt.hidden, wasAsked] = [own, false, true, false];
  fields.open(first && isAlike ? { picked: first } : {});
  byId("box-title").textContent = own.boxes.length > 1 ? `These ${count(own.boxes.length, "box", "boxes")} show` : "This box shows";
  fill(byId("box-classes"), palette.lineages.slice(0, MOST_BUTTONS).map((lineage) => {
    const { name: called, tag, hue } = lookOf(lineage);
    return button([make("span", { class: "key", "--hue": hue }, tag), lineage.at(-1)], "small", () => finish(lineage), { title: called });
  }));
  before.before(form);
}

/** A name that was typed without Enter is kept. Resolves once it is. */
export function closeEditor() {
  const left = job;
  if (isTyped && name.value.trim()) saving = fields.meant().then(({ lineage }) => left.name(lineage), () => {});
  [job, isTyped, form.hidden] = [null, false, true];
  byId("sheets").after(form); // Or it would go with its photo.
  return saving;
}

export const isTyping = () => isTyped;

export function typeName() {
  name.focus();
  name.select();
}

function finish(lineage) {
  const own = job;
  isTyped = false;
  own.name(lineage);
  own.leave();
}

form.oninput = () => ([isTyped, wasAsked, doubt.hidden] = [true, false, true]);
form.onsubmit = async (event) => {
  event.preventDefault();
  const own = job;
  try {
    const { lineage, question } = await fields.meant();
    if (job !== own) return;
    if (!question || wasAsked) return finish(lineage);
    wasAsked = true;
    fill(doubt, `${question} Choose that from the list, or press Name it again.`).hidden = false;
  } catch (error) {
    fill(doubt, error.message).hidden = false;
  }
};
byId("box-delete").onclick = () => {
  isTyped = false;
  job.remove();
};
