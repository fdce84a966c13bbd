// All photos that were dropped on Find: those that wait their turn, and their labels as a file.

import { fetched } from "../../api.js";
import { byId, make } from "../../dom.js";
import { onChange } from "../../model.js";
import { complain } from "../../notices.js";
import { recall, recognise } from "../../photos.js";
import { count } from "../../words.js";

const FILES = { coco: "labels.json", yolo: "labels.zip" };
let [photos, waiting] = [[], []];

const isTaught = (photo) => photo.taught?.boxes.length > 0;

/** Unless they `areOpen` already, they wait. Resolves once it is known which are taught. */
export async function addToPile(added, areOpen) {
  [photos, waiting] = [[...photos, ...added], areOpen ? waiting : [...waiting, ...added]];
  const onProgress = (done, total) => {
    byId("pile").hidden = false;
    byId("pile-state").textContent = `Reading photos: ${done} of ${total}`;
  };
  await recognise(added, areOpen ? null : onProgress).catch((error) => areOpen || complain(error));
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
onChange(() => recall(photos).then(show, () => {}));
