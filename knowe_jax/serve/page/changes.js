// What follows every change of the model: a fresh tree, a notice, and a way back.

import { post } from "./api.js";
import { button } from "./dom.js";
import { refresh } from "./model.js";
import { complain, tell } from "./notices.js";
import { described, inWords } from "./words.js";

export async function announce({ change, notes, revision }) {
  await refreshIfPossible();
  const { news, doubts } = inWords(notes);
  const text = [...news, change ? `${described(change)}.` : "Nothing changed."].join(" ");
  tell(text, doubts, change && button("Undo", "small", () => undo(revision)));
}

export const undo = (revision) => step("undo", revision, "Undone", ["Redo", redo]);
export const redo = (revision) => step("redo", revision, "Redone", ["Undo", undo]);

/** The server refuses if `revision` is old, so nobody takes back a change that they have not seen. */
async function step(route, revision, title, [opposite, goBack]) {
  try {
    const outcome = await post(route, { revision });
    await refreshIfPossible();
    tell(`${title}: ${described(outcome.change)}.`, [], button(opposite, "small", () => goBack(outcome.revision)));
  } catch (error) {
    complain(error);
    await refreshIfPossible();
  }
}

// The change itself went through, and the next poll tries again.
const refreshIfPossible = () => refresh().catch(() => {});
