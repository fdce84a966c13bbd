// The screen of groups.

import { upload } from "../api.js";
import { button, byId, fill, icon, make, showProgress } from "../dom.js";
import { onChange } from "../model.js";
import { complain } from "../notices.js";
import { photoOf, prepare, recall, recognise, thumbnail } from "../photos.js";
import { chooseFiles } from "../picking.js";
import { identify } from "./identify.js";
import { teach } from "./teach.js";
import { count, spoken } from "../words.js";

const FIRST_SHOWN = 21;

const [screen, work, found] = ["discover-screen", "discover-work", "found"].map(byId);
const progress = work.querySelector(".progress");
let stop = new AbortController();
let [redraws, grouped] = [[], []];

const isTaught = (photo) => photo.taught?.classes.length > 0;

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
    const good = await prepare(photos, signal, (done, total) => showProgress(progress, "Preparing photos", done, total));
    await recognise(good, (done, total) => showProgress(progress, "Reading photos", done, total), signal);
    const sent = good.filter((photo) => !isTaught(photo)); // The server gets small copies, which it would not know.
    onProgress();
    const result = sent.length ? await upload("discover", sent, {}, { signal, onProgress }) : {};
    draw(result, sent, good.filter(isTaught), photos.filter((photo) => photo.fault));
  } catch (error) {
    complain(error);
  }
  if (signal !== stop.signal) return; // Another pile has taken over.
  work.hidden = true;
  screen.classList.toggle("filled", found.hasChildNodes());
}

function draw({ groups = [], known: alike = [], ungrouped = [], next = [], unreadable = [] }, photos, taught, unsent) {
  const of = (rows) => rows.map((row) => photos[row]);
  const known = [...taught, ...of(alike)];
  const causes = [...unsent.map((x) => [x.name, x.fault]), ...unreadable.map((x) => [x.path, x.error])];
  const [faults, total] = [causes.map(([name, cause]) => make("li", {}, `${name}: ${cause}.`)), photos.length + taught.length + unsent.length];
  const advice = groups.length
    ? "Name one to teach it. Press a photo to leave it out."
    : known.length === total ? "All of them are known." : "A group takes several photos of one new thing.";
  const title = `${groups.length ? count(groups.length, "group") : "No groups"} in ${count(total, "photo")}`;
  [redraws, grouped] = [[], groups.flatMap((group) => of(group.rows))];
  fill(
    found,
    make("div", { class: "heading", role: "status" }, make("h2", {}, title), make("span", { class: "muted" }, advice)),
    groups.map((group, index) => groupPanel(`Group ${index + 1}`, of(group.rows), group.parent)),
    next.length && nextPanel(of(next)),
    folded("Already known", known.length, () => sheet(known, thumbnail)),
    folded("In no group", ungrouped.length, () => sheet(of(ungrouped), thumbnail)),
    folded("Unreadable", faults.length, () => make("ul", { class: "faults" }, faults)),
  );
}

async function redrawGroups() {
  await recall(grouped);
  for (const redraw of redraws) redraw();
}

function groupPanel(title, photos, parent) {
  const kept = new Set(photos);
  const note = make("small");
  const action = button("Name this group", "primary small changes", name);
  const done = make("span", { class: "tag good", tabindex: -1 });
  const open = () => photos.filter((x) => kept.has(x) && !isTaught(x));

  async function name() {
    if (!(await teach({ title: "Name this group", photos: open(), inside: parent }))) return;
    await redrawGroups();
    (action.hidden ? done : action).focus();
  }

  function redraw() {
    const [taught, { length }] = [photos.filter(isTaught), open()];
    const size = (kept.size < photos.length ? `${kept.size} of ` : "") + count(photos.length, "photo");
    const names = [...new Set(taught.map((x) => spoken(x.taught.classes[0])))].join(", ");
    note.textContent = parent.length ? `${size}, likely in ${spoken(parent)}` : size;
    [action.hidden, action.disabled, done.hidden] = [taught.length > 0 && !length, !length, !taught.length];
    action.textContent = taught.length ? `Name the other ${length}` : "Name this group";
    fill(done, icon("check"), `${length ? `${taught.length} taught` : "Taught"} as ${names}`);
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

function nextPanel(photos) {
  const label = () => {
    location.hash = "#identify";
    identify(photos.map((photo) => photo.file));
  };
  const words = make("div", {}, make("h3", {}, "Label these next"), make("small", {}, "They stand for most of what is not taught yet"));
  const heading = make("div", { class: "heading" }, words, button("Label them", "small", label));
  return make("article", { class: "panel next changes", "aria-label": "Label these next" }, heading, sheet(photos, thumbnail));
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
onChange(() => redrawGroups().catch(() => {}));
