// Teaching a photo's boxes, which then take the place of all that it had.

import { Refusal, upload } from "../../api.js";
import { askToChange } from "../../changes.js";
import { byId } from "../../dom.js";
import { find } from "../../model.js";
import { sendable } from "../../photos.js";
import { count, spoken } from "../../words.js";

/**
 * Resolves to nothing if it was cancelled, or else to the letters by which the warnings call boxes,
 * by their corners. It asks first only if there is more to know than the photo shows.
 */
export async function teachBoxes(photo, boxes, falseFinds) {
  const [named, flags] = [boxes.filter((x) => x.lineage), new Map()];
  const given = [...named.map((x) => ({ box: x.corners, label: x.lineage })), ...falseFinds.map((box) => ({ box, label: null }))];
  const fresh = [...new Set(named.filter((x) => !find(x.lineage)).map((x) => spoken(x.lineage)))];
  const news = [
    !boxes.length && "This teaches that the photo shows nothing to find. If it shows something, draw a box around that.",
    fresh.length && `New: ${fresh.join(", ")}.`,
    named.length < boxes.length && `Left out, with no name: ${boxes.length - named.length}.`,
  ].filter(Boolean);
  const what = boxes.length && `This teaches ${count(named.length, "box", "boxes")} as they are now named.`;
  byId("boxes-text").textContent = [what, ...news].filter(Boolean).join(" ");

  const lettered = (text) => text.replaceAll(`${photo.name} [`, "[").replace(/\[(\d+(?:, \d+){3})\]/g, (_, corners) => {
    const key = corners.replaceAll(" ", "");
    if (!flags.has(key)) flags.set(key, String.fromCharCode(65 + (flags.size % 26)));
    return `box ${flags.get(key)}`;
  });

  async function send(extra, options) {
    if (boxes.length && !named.length) throw new Refusal("No box has a name yet. Press one, and type what it is.");
    const fields = { boxes: JSON.stringify(boxes.length ? given : []), replace: true, may_remove: false, ...extra };
    const outcome = await upload("teach-boxes", [await sendable(photo)], fields, options);
    const notes = outcome.notes.map((x) => (x.kind === "moved" ? x : { ...x, photos: x.photos.map(lettered) }));
    return { ...outcome, notes };
  }

  const title = boxes.length ? "Teach these boxes?" : "Teach it as empty?";
  return (await askToChange(byId("boxes"), title, send, { isAtOnce: !news.length })) && flags;
}
