// The screen of groups.

import { upload } from "../api.js";
import { button, byId, fill, icon, make, showProgress } from "../dom.js";
import { onChange, stands } from "../model.js";
import { complain } from "../notices.js";
import { photoOf, prepare, thumbnail } from "../photos.js";
import { chooseFiles } from "../picking.js";
import { teach } from "./teach.js";
import { count, readable, spoken } from "../words.js";

const FIRST_SHOWN = 21;

const [screen, work, found] = ["discover-screen", "discover-work", "found"].map(byId);
const progress = work.querySelector(".progress");
let stop = new AbortController();
let redraws = [];

export async function discover(files) {
  stop.abort();
  const { signal } = (stop = new AbortController());
  const photos = files.map(photoOf);
  let hasLooked = false;
  const onProgress = (now) => {
    hasLooked ||= Boolean(now);
    showProgress(progress, now ? "Looking at photos" : hasLooked ? "Grouping" : "Working", now?.done, now?.total);
  };
  screen.classList.add("filled");
  work.hidden = false;
  try {
    const sent = await prepare(photos, signal, (done, total) => showProgress(progress, "Preparing photos", done, total));
    onProgress();
    const result = sent.length ? await upload("discover", sent, {}, { signal, onProgress }) : {};
    draw(result, sent, photos.filter((photo) => photo.fault));
  } catch (error) {
    complain(error);
  }
  if (signal !== stop.signal) return; // Another pile has taken over.
  work.hidden = true;
  screen.classList.toggle("filled", found.hasChildNodes());
}

function draw({ groups = [], known = [], ungrouped = [], unreadable = [] }, photos, unsent) {
  const of = (rows) => rows.map((row) => photos[row]);
  const causes = [...unsent.map((x) => [x.name, x.fault]), ...unreadable.map((x) => [x.path, x.error])];
  const [faults, total] = [causes.map(([name, cause]) => make("li", {}, `${name}: ${cause}.`)), photos.length + unsent.length];
  const advice = groups.length
    ? "Name one to teach it. Press a photo to leave it out."
    : known.length === total ? "All of them are known." : "A group takes several photos of one new thing.";
  const title = `${groups.length ? count(groups.length, "group") : "No groups"} in ${count(total, "photo")}`;
  redraws = [];
  fill(
    found,
    make("div", { class: "heading", role: "status" }, make("h2", {}, title), make("span", { class: "muted" }, advice)),
    groups.map((group, index) => groupPanel(`Group ${index + 1}`, of(group.rows), group.parent)),
    folded("Already known", known.length, () => sheet(of(known), thumbnail)),
    folded("In no group", ungrouped.length, () => sheet(of(ungrouped), thumbnail)),
    folded("Unreadable", faults.length, () => make("ul", { class: "faults" }, faults)),
  );
}

function groupPanel(title, photos, parent) {
  const kept = new Set(photos);
  const note = make("small");
  const action = button("Name this group", "primary small changes", name);
  const done = make("span", { class: "tag good", tabindex: -1 });
  let taught;

  async function name() {
    taught = await teach({ title: "Name this group", photos: photos.filter((x) => kept.has(x)), inside: parent });
    redraw();
    if (taught) done.focus();
  }

  function redraw() {
    const isTaught = stands(taught);
    const size = (kept.size < photos.length ? `${kept.size} of ` : "") + count(photos.length, "photo");
    note.textContent = parent.length ? `${size}, likely in ${spoken(parent)}` : size;
    [action.hidden, action.disabled, done.hidden] = [isTaught, !kept.size, !isTaught];
    if (isTaught) fill(done, icon("check"), `Taught as ${readable(taught.classes[0])}`);
  }

  function toggle(photo) {
    const flip = ({ currentTarget }) => {
      if (!kept.delete(photo)) kept.add(photo);
      currentTarget.setAttribute("aria-pressed", kept.has(photo));
      redraw();
    };
    return button([thumbnail(photo), icon("check")], "", flip, { "aria-pressed": true });
  }

  redraws.push(redraw);
  redraw();
  const heading = make("div", { class: "heading" }, make("div", {}, make("h3", {}, title), note), action, done);
  return make("article", { class: "panel group", "aria-label": title }, heading, sheet(photos, toggle));
}

function sheet(photos, show) {
  const items = (some) => some.map((photo) => make("li", {}, show(photo)));
  const rest = photos.slice(FIRST_SHOWN);
  const showRest = () => {
    const added = items(rest);
    more.replaceWith(...added);
    added[0].firstChild.focus();
  };
  const more = make("li", {}, button(`+${rest.length}`, "more", showRest, { "aria-label": `Show ${rest.length} more` }));
  return make("ul", { class: "sheet" }, items(photos.slice(0, FIRST_SHOWN)), rest.length && more);
}

/** Its content is made when it is first opened. */
function folded(title, size, content) {
  const panel = make("details", { class: "panel" }, make("summary", {}, `${title} `, make("span", { class: "tag" }, `${size}`)));
  panel.addEventListener("toggle", () => panel.append(content()), { once: true });
  return size && panel;
}

byId("discover-choose").onclick = () => chooseFiles(discover);
byId("discover-stop").onclick = () => stop.abort();
onChange(() => redraws.forEach((redraw) => redraw()));
