// All photos that were dropped on Find: which to label next, and their labels as a file.

import { fetched, upload } from "../../api.js";
import { byId, make, showProgress } from "../../dom.js";
import { onChange } from "../../model.js";
import { complain } from "../../notices.js";
import { asTaken, prepare, recall, recognise } from "../../photos.js";
import { count } from "../../words.js";

const work = byId("pile-work");
const FILES = { coco: "labels.json", yolo: "labels.zip" };
let [photos, waiting, stop] = [[], [], new AbortController()];

const isTaught = (photo) => photo.taught?.boxes.length > 0;

/** Unless they `areOpen` already, they wait their turn. Resolves once they are in order. */
export async function addToPile(added, areOpen) {
  [photos, waiting] = [[...photos, ...added], areOpen ? waiting : [...waiting, ...added]];
  show();
  if (areOpen) return recognise(added).then(show, () => {});
  stop.abort();
  const { signal } = (stop = new AbortController());
  const progress = (text) => (now) => showProgress(work.firstElementChild, text, now?.done, now?.total);
  work.hidden = false;
  try {
    await recognise(added, (done, total) => progress("Reading photos")({ done, total }), signal);
    const sent = await prepare(photos, signal, () => {});
    const order = await upload("next", await asTaken(sent), {}, { signal, onProgress: progress("Choosing the order") });
    const [ranked, left] = [order.map((row) => sent[row]), new Set(waiting)];
    waiting = [...new Set([...ranked.filter((x) => left.has(x)), ...waiting])];
  } catch (error) {
    complain(error);
  }
  if (signal === stop.signal) work.hidden = true;
  show();
}

export function takeNext() {
  const next = waiting.find((x) => !isTaught(x));
  waiting = waiting.filter((x) => x !== next);
  show();
  return next;
}

function show() {
  const [taught, left] = [photos.filter(isTaught).length, waiting.filter((x) => !isTaught(x)).length];
  byId("pile").hidden = !left && !taught;
  byId("pile-state").textContent = `${taught} of ${count(photos.length, "photo")} taught${left ? `, ${left} waiting` : ""}`;
  byId("pile-next").hidden = !left;
  for (const format in FILES) byId(`pile-${format}`).disabled = !taught;
}

async function download(format) {
  const body = new FormData();
  body.append("photos", JSON.stringify(Object.fromEntries(photos.filter(isTaught).map((x) => [x.taught.id, x.name]))));
  body.append("format", format);
  const link = make("a", { href: URL.createObjectURL(await (await fetched("labels", { method: "POST", body })).blob()), download: FILES[format] });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

for (const format in FILES) byId(`pile-${format}`).onclick = () => download(format).catch(complain);
byId("pile-stop").onclick = () => stop.abort();
onChange(() => recall(photos).then(show, () => {}));
