// Numbers, classes and changes in words.

import { keyOf, splitPath } from "./paths.js";

export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
export const spoken = (lineage) => lineage.join(" › ");
export const readable = (path) => (path.includes("//") ? spoken(splitPath(path)) : path);

/** Rounding must not claim certainty. */
export function percent(share) {
  if (share > 0.99) return ">99%";
  return share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`;
}

const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const when = (change) => TIME.format(new Date(change.time));

export function described({ action, classes: paths, photos, merged }) {
  const classes = paths.map(readable);
  if (merged) return `Merged ${classes[0]} into ${classes[1]}`;
  const [old, now] = paths.map(splitPath);
  if (action === "move" && keyOf(old.slice(0, -1)) === keyOf(now.slice(0, -1))) return `Renamed ${classes[0]} to ${now.at(-1)}`;
  if (action === "move") return `Moved ${classes[0]} to ${classes[1]}`;
  const verb = { teach: "Taught", forget: "Forgot", pool: "Pooled" }[action] ?? "Learned";
  const what = classes.length > 2 ? count(classes.length, "class", "classes") : classes.join(" and ");
  if (!classes.length) return action === "teach" ? "Taught what is no object" : "Took back boxes";
  if (action === "forget") return `${verb} ${what}`;
  if (action === "take back") return `Took back ${count(photos, "photo")} of ${what}`;
  return `${verb} ${what} ${photos ? `from ${count(photos, "photo")}` : "by name"}`;
}

const NEWS = {
  already: ({ photos }) => `${photos} already taught.`,
  moved: ({ photos, one, other }) => `${photos} moved from ${one} to ${other}.`,
  boxed: () => "Each box counts as a photo of its class.",
  finds: ({ found, boxes }) => `In photos that it held out, it found ${found} of ${boxes}.`,
  unmeasured: () => "Box another photo, and it can tell how many objects it misses.",
  normal: ({ one, photos }) => `${one} has ${photos} of good parts. Find boxes what departs from them.`,
  recognised: ({ photos }) => `${photos} already taught.`,
};
const DOUBTS = {
  skipped: ({ files, cause }) => `Skipped ${files}: ${cause}.`,
  untaught: ({ files }) => `Not among the taught photos: ${files}.`,
  replaced: ({ one }) => `The earlier photos of ${one} were replaced.`,
  unrecognised: ({ one }) => `${one} has photos from an older release, which it cannot recognise. Any that you sent again now count twice.`,
  "no-range": () => "This model is from an older release, to which a dark and a bright 16-bit picture may look alike. Make it again from its photos.",
  "beyond-range": ({ files }) => `Beyond the model's range of samples, and compressed to fit: ${files}.`,
  "still-found": ({ one }) => `What ${one} taught the finder is mixed with other classes, so such objects are still found.`,
  blind: ({ found, boxes }) => `It misses many objects: in photos that it held out, it found ${found} of ${boxes}. Box more photos.`,
  worse: ({ one }) => `This makes the model worse at naming ${one}. If a box is unlike its class, or holds several things, undo it.`,
  "not-empty": ({ files }) => `Taught as empty, but may show objects: ${files}.`,
  "few-normal": ({ one, photos }) => `${one} has ${photos} of good parts, too few to tell how much they vary. Teach 10 or more.`,
  "odd-normal": ({ one, files }) => `Far from the other good parts of ${one}: ${files}. A flawed one hides flaws, so take it back.`,
  "earlier-finder": () => "This model finds as an earlier release did. For the new finder, teach all of its photos and boxes again with knowe teach --replace.",
  code: ({ one }) => `${one} may say too little to be found. Add a description or photos.`,
  "catch-all": ({ one }) => `A name cannot mean none of the rest, so add photos to ${one}, or forget it.`,
  copies: ({ one, files }) => `${one} has copies or burst shots, which count as one photo: ${files}.`,
  stray: ({ one, files }) => `Unlike the rest of ${one}: ${files}.`,
  twin: ({ one, other }) => `${one} looks like ${other}. If they are one, merge them on the Classes screen.`,
  misplaced: ({ one, other, third }) => `${one} is more like ${other} than anything in ${third}.`,
};

/** Sort the notes of a change into sentences of news and of doubt. */
export function inWords(notes) {
  const worded = (table) => notes.filter((note) => table[note.kind]).map((note) => {
    const [[one, other, third], rest] = [note.classes.map(readable), note.count - note.photos.length];
    const files = note.photos.join(", ") + (rest > 0 ? ` and ${rest} more` : "");
    const held = { found: note.found?.toLocaleString("en"), boxes: count(note.count, "box", "boxes") };
    return table[note.kind]({ one, other, third, files, photos: count(note.count, "photo"), cause: note.cause, ...held });
  });
  return { news: worded(NEWS), doubts: worded(DOUBTS) };
}
