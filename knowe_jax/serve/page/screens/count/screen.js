// The screen that counts what passes in a video.

import { Refusal, upload } from "../../api.js";
import { button, byId, fill, make, showProgress } from "../../dom.js";
import { openSheets } from "../find/screen.js";
import { lineLayer } from "./lines.js";
import { model, onChange } from "../../model.js";
import { complain } from "../../notices.js";
import { photoOf } from "../../photos.js";
import { chooseFiles } from "../../picking.js";
import { playerOf } from "./player.js";
import { count, spoken } from "../../words.js";

const [work, totals, start] = ["count-work", "count-totals", "count-start"].map(byId);
let [stop, clip] = [new AbortController(), null];

export async function openVideo([file]) {
  const most = model.limits.request_bytes;
  if (file.size > 0.999 * most) {
    return complain(new Refusal(`${file.name} is over ${most / 2 ** 20} MB. Choose a part of it, or use knowe count.`));
  }
  const player = await working("Opening", (signal) => playerOf(file, signal));
  if (!player) return;
  clip?.player.close();
  clip = { file, player, lines: lineLayer(player.size, showTools) };
  const time = make("span", { class: "muted" });
  const showTime = () => (time.textContent = `${player.seconds().toFixed(1)} s`);
  player.slider.addEventListener("input", showTime);
  player.picture.addEventListener("timeupdate", showTime);
  const play = player.play && button("Play", "small", player.play);
  player.picture.onplay = player.picture.onpause = () => (play.textContent = player.picture.paused ? "Play" : "Pause");
  fill(byId("count-board"), player.picture, clip.lines.element).style.setProperty("--shape", player.size[0] / player.size[1]);
  fill(byId("count-player"), play, player.slider, time);
  byId("count-name").textContent = file.name;
  byId("count-clip").hidden = false;
  byId("count-screen").classList.add("filled");
  showTime();
  showTools();
}

/** Totals are of the lines as they were, so they go when those change. */
function showTools() {
  stop.abort();
  fill(totals);
  byId("count-clear").hidden = !clip.lines.inPixels().length;
}

/** Resolves to nothing if it fails or is cancelled. */
async function working(title, task) {
  stop.abort();
  const { signal } = (stop = new AbortController());
  const show = (now) => showProgress(work.firstElementChild, now ? `${title}, second` : title, now?.done, now?.total);
  [work.hidden, start.disabled] = [false, true];
  show();
  const outcome = await task(signal, show).catch(complain);
  if (signal === stop.signal) [work.hidden, start.disabled] = [true, false];
  return signal.aborted ? undefined : outcome;
}

async function boxFrame() {
  const { file, player } = clip;
  openSheets([photoOf(new File([await player.still()], `${file.name} at ${player.seconds().toFixed(1)} s`))], byId("count-sheets"));
}

async function countAll() {
  const { file, lines } = clip;
  fill(totals);
  const send = (signal, onProgress) => upload("count", [{ name: file.name, blob: file }], { lines: lines.inPixels() }, { signal, onProgress });
  const result = await working("Counting", send);
  if (!result) return;
  const row = ({ lineage, count: all, lines: ways }) => make("li", {},
    make("span", {}, lineage.length ? spoken(lineage) : "Unfamiliar"),
    make("b", {}, `${all}`),
    ways.map((line, i) => make("small", {}, `Line ${i + 1}: ${Object.entries(line).map(([way, n]) => `${n} ${way}`).join(", ")}`)));
  const unboxed = !model.boxed_photos && "No boxes are taught, so it looked for everyday things. Box two frames to show it yours.";
  fill(
    totals,
    make("h3", {}, `${count(result.tracks.length, "object")} in all`),
    make("ul", { "aria-label": "Totals" }, result.totals.map(row)),
    [...result.warnings, unboxed].filter(Boolean).map((x) => make("p", { class: "warning" }, x)),
  );
  start.focus();
}

start.onclick = countAll;
byId("count-choose").onclick = () => chooseFiles(openVideo, { accept: "" }); // Browsers do not know every video's ending.
byId("count-box").onclick = boxFrame;
byId("count-across").onclick = () => clip.lines.add([[0, 0.5], [1, 0.5]]);
byId("count-down").onclick = () => clip.lines.add([[0.5, 0], [0.5, 1]]);
byId("count-clear").onclick = () => clip.lines.clear();
byId("count-stop").onclick = () => stop.abort();
onChange(() => fill(totals));
