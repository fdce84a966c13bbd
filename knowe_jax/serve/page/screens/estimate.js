// What the model expects of itself, beside the tree of classes.

import { get } from "../api.js";
import { button, byId, fill, make } from "../dom.js";
import { find, model, onChange, shortly } from "../model.js";
import { splitPath } from "../paths.js";
import { addPhotos } from "./teach.js";
import { count, percent } from "../words.js";

const MOST_ROWS = 30;

const panel = byId("estimate");
let [shown, isAsking] = [null, false];

/** It costs the server some work, so it is fetched only while it can be seen. */
export async function showEstimate() {
  const { revision } = model;
  if (byId("classes-screen").hidden || revision === shown || isAsking) return;
  isAsking = true;
  await get("estimate").then(draw, (error) => fill(panel, make("p", { class: "muted" }, error.message)));
  [shown, isAsking] = [revision, false];
  showEstimate();
}

function draw({ accuracy, classes, confused, unmeasured, need_photos: needy, finding }) {
  const called = (path) => shortly(splitPath(path));
  const weak = new Set(needy);
  const wanting = [
    ...classes.filter((x) => weak.has(x.label)).map((x) => [x.label, `${percent(x.accuracy / 100)} right from ${count(x.photos, "photo")}`]),
    ...unmeasured.map((path) => [path, find(splitPath(path))?.photos ? "under two different photos" : "no photos"]),
  ];
  fill(
    panel,
    accuracy === null
      ? make("p", { class: "muted" }, "It needs two classes with two different photos each to measure itself.")
      : [
        make("p", {}, make("b", { class: "figure" }, percent(accuracy / 100)), " right, on photos like the taught ones"),
        make("small", {}, "Photos of another day or camera will do worse."),
      ],
    finding && make("p", {}, `It found ${finding.found.toLocaleString("en")} of ${count(finding.boxes, "box", "boxes")} in photos that it held out.`),
    listed("Confused", confused, ({ truth, predicted, share }) => [
      make("span", {}, called(truth), make("span", { class: "muted" }, " taken for "), called(predicted)),
      make("span", { class: "tag" }, percent(share / 100)),
    ]),
    listed("Need photos", wanting, ([path, note]) => [
      make("span", { class: "entry" }, called(path), make("small", {}, note)),
      button("Add", "small changes", () => addPhotos(splitPath(path)), { "aria-label": `Add photos of ${called(path)}` }),
    ]),
  );
}

function listed(title, items, show) {
  const rest = items.length - MOST_ROWS;
  const rows = items.slice(0, MOST_ROWS).map((item) => make("li", {}, show(item)));
  const more = rest > 0 && make("li", { class: "muted" }, `And ${rest.toLocaleString("en")} more.`);
  return items.length && [make("h3", {}, title), make("ul", { "aria-label": title, tabindex: 0 }, rows, more)];
}

onChange(showEstimate);
