// Starts the page: switches screens, routes dropped files, and keeps up with the server.

import { get, isLockedOut, Refusal, setToken } from "./api.js";
import { step } from "./changes.js";
import { addClass } from "./screens/classes.js";
import { openVideo } from "./screens/count/screen.js";
import { ask } from "./dialogs.js";
import { discover } from "./screens/discover.js";
import { byId } from "./dom.js";
import { showEstimate } from "./screens/estimate.js";
import { findObjects } from "./screens/find/screen.js";
import { identify } from "./screens/identify.js";
import { model, onChange, refresh } from "./model.js";
import { complain } from "./notices.js";
import { photoOf } from "./photos.js";
import { onFilesGiven } from "./picking.js";
import { addToLesson, isTeaching } from "./screens/teach.js";
import { count, described } from "./words.js";

const POLL_MS = 2000;
const SCREENS = {
  identify,
  find: findObjects,
  count: openVideo,
  discover,
  classes: (files) => model.read_only || addClass(files.map(photoOf)),
};

const screen = () => Object.keys(SCREENS).find((name) => location.hash === `#${name}`) ?? "identify";

function showScreen() {
  for (const link of document.querySelectorAll("nav a")) {
    const name = link.hash.slice(1);
    byId(`${name}-screen`).hidden = name !== screen();
    if (name === screen()) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  showEstimate();
}

function showHeader() {
  const photos = model.classes.reduce((sum, x) => sum + (x.photos ?? 0), 0);
  document.title = `${model.name} · knowe`;
  document.body.classList.toggle("read-only", model.read_only);
  byId("model-name").textContent = model.name;
  byId("model-size").textContent =
    count(model.classes.length, "class", "classes") + (photos ? ` from ${count(photos, "photo")}` : "");
  byId("read-only").hidden = !model.read_only;
  const [undo, redo, focused] = [byId("undo"), byId("redo"), document.activeElement];
  [undo.disabled, redo.hidden] = [!model.next_undo, !model.next_redo];
  if (focused === undo && undo.disabled) redo.focus();
  if (focused === redo && redo.hidden) undo.focus();
  for (const route of ["undo", "redo"]) {
    const change = model[`next_${route}`];
    byId(route).title = byId(`${route}-what`).textContent = change ? described(change) : "";
  }
}

function signIn() {
  return ask(byId("token"), "This server needs its token", async () => {
    setToken(byId("token-text").value.trim());
    await refresh().catch((error) => {
      throw error.status === 401 ? new Refusal("That is not the token. Check it, and try again.") : error;
    });
    return true;
  });
}

/** The command line and other pages change the model too. */
async function keepUp() {
  let trouble;
  try {
    const { revision, status } = model.revision && !isLockedOut() ? await get("health") : {};
    if (revision !== model.revision || (status === "stale") !== Boolean(model.problem)) await refresh();
    trouble = model.problem;
  } catch (error) {
    if (error.status !== 401) trouble = error.message;
    while (isLockedOut()) await signIn(); // Nothing works without it, so Escape brings it back.
  }
  byId("trouble").hidden = !trouble;
  if (trouble && byId("trouble").textContent !== trouble) byId("trouble").textContent = trouble;
  setTimeout(keepUp, POLL_MS);
}

onFilesGiven((files) => {
  if (!files.length) complain(new Refusal("There are no photos in that. Drop photos, or a folder of them."));
  else if (isTeaching()) addToLesson(files);
  else if (!document.querySelector("dialog[open]")) SCREENS[screen()](files);
});
onChange(showHeader);
for (const route of ["undo", "redo"]) {
  // Where there is no room to say what it will do, it asks.
  byId(route).onclick = (event) => step(event, route, byId(`${route}-what`).offsetWidth ? model[`next_${route}`] : null);
}
addEventListener("hashchange", () => {
  showScreen();
  scrollTo(0, 0);
});
showScreen();
keepUp();
