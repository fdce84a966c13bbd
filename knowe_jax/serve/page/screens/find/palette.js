// The classes that boxes have, numbered alike on every photo, and the one that was used last.

import { model, onChange } from "../../model.js";
import { keyOf } from "../../paths.js";
import { spoken } from "../../words.js";

export const palette = { lineages: [], last: null };

export function lookOf(lineage) {
  if (!lineage) return { name: "Unfamiliar", tag: "?", hue: 0 };
  const number = palette.lineages.findIndex((x) => keyOf(x) === keyOf(lineage)) + 1 || palette.lineages.push(lineage);
  return { name: spoken(lineage), tag: `${number}`, hue: (number * 222.5) % 360 };
}

onChange((moved) => {
  const boxed = model.classes.filter((x) => x.boxed).map((x) => x.lineage);
  const all = [...palette.lineages.map(moved).filter(Boolean), ...boxed];
  palette.lineages = [...new Map(all.map((x) => [keyOf(x), x])).values()];
  palette.last = (palette.last && moved(palette.last)) ?? (boxed.length === 1 ? boxed[0] : null);
});
