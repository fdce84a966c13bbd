// The way of every change: sent with the revision that was seen, then announced with a way back.

import { cancellable, newJob, post, Refusal } from "./api.js";
import { ask } from "./dialogs.js";
import { button, byId, fill, make } from "./dom.js";
import { model, refresh, stands } from "./model.js";
import { complain, tell } from "./notices.js";
import { isWithin, keyOf, splitPath } from "./paths.js";
import { described, inWords, when } from "./words.js";

const MOST_REMEMBERED = 200;
const STEPS = {
  undo: { verb: "Undo", done: "Undone", opposite: "redo", isOwn: (x) => did("make", x) || did("redo", x) },
  redo: { verb: "Redo", done: "Redone", opposite: "undo", isOwn: (x) => did("undo", x) },
};

let isStepping = false;

// What was done in this tab. The server knows no one apart.
const deeds = JSON.parse(sessionStorage.getItem("deeds")) ?? [];
export const did = (deed, change) => deeds.includes(keyOf([deed, change]));

/**
 * Ask in `dialog`, and `send(fields, options)`. If someone else got in between, show what they did,
 * `redraw`, and ask again, unless that returns false. Resolves to the outcome, or to nothing.
 * `seen` has the `revision` that it was decided on, if that is not the latest.
 */
export async function askToChange(dialog, title, send, { redraw, isAtOnce, route, seen } = {}) {
  let { revision, history } = { ...model, ...seen };
  let job = newJob();
  const attempt = async (extra, wish) => {
    try {
      const outcome = await cancellable(wish, job, (options) => send({ ...extra, revision }, { ...options, wish }));
      return { ...outcome, wasTooLate: wish.aborted };
    } catch (error) {
      if (wish.aborted) throw tellOfCancelling(error);
      if (error.status < 500) job = newJob(); // Otherwise it may have been saved, and must not be again.
      if (!error.revision) throw error;
      await refreshIfPossible();
      const stale = explained(error, history, redraw?.() !== false);
      [revision, history] = [error.revision, model.history];
      throw stale;
    }
  };
  const outcome = await ask(dialog, title, attempt, isAtOnce);
  if (outcome) await announce(outcome, route);
  return outcome;
}

/** The same, for a change that needs no asking. */
async function changeAtOnce(send, route) {
  const { revision, history } = model;
  try {
    const outcome = await send({ revision });
    await announce(outcome, route);
    return outcome;
  } catch (error) {
    await refreshIfPossible();
    complain(error.revision ? explained(error, history, false) : error);
  }
}

/** Undo or redo. It goes without asking only if what comes next is `meant`, and this tab's own. */
export async function step(click, route, meant) {
  if (isStepping || click.detail > 1) return; // A double click means one step.
  isStepping = true;
  await takeStep(route, meant).finally(() => (isStepping = false));
}

async function takeStep(route, meant) {
  await refreshIfPossible();
  const { verb, isOwn } = STEPS[route];
  const next = () => model[`next_${route}`];
  const send = (fields, options) => post(route, fields, options);
  if (meant && stands(meant) === (route === "redo")) return tell(`Someone else has done that already.`);
  if (!next()) return tell(`There is nothing to ${route} any more.`);
  if (keyOf(next()) === keyOf(meant) && isOwn(meant)) return changeAtOnce(send, route);
  const redraw = () => drawStep(route, next());
  redraw();
  byId("step-submit").textContent = verb;
  await askToChange(byId("step"), `${verb} this change?`, send, { redraw, route });
}

function drawStep(route, change) {
  const { isOwn } = STEPS[route];
  const own = route === "undo" && change && !isOwn(change) && model.history.findLast(isOwn);
  const whose = `Someone else ${route === "undo" ? "made" : "undid"} it, on another page or on the command line.`;
  fill(
    byId("step-text"),
    change && make("p", { class: "entry" }, make("strong", {}, described(change)), make("small", {}, when(change))),
    change && !isOwn(change) && make("p", {}, whose),
    own && make("p", { class: "muted" }, `Changes are undone from the last one back. Yours is earlier: ${described(own)}.`),
  );
  return Boolean(change);
}

async function announce({ change, notes, wasTooLate }, route) {
  const { done, opposite = "undo" } = STEPS[route] ?? {};
  if (change) deeds.push(keyOf([route ?? "make", change]));
  sessionStorage.setItem("deeds", JSON.stringify(deeds.slice(-MOST_REMEMBERED)));
  await refreshIfPossible();
  const { news, doubts } = inWords(notes);
  const what = change ? `${done ? `${done}: ` : ""}${described(change)}.` : "Nothing changed.";
  const late = wasTooLate && change ? ["It was too late to cancel."] : [];
  const wayBack = change && button(STEPS[opposite].verb, "small", (click) => step(click, opposite, change));
  tell([...late, ...news, what].join(" "), { warnings: doubts, action: wayBack, stays: late.length > 0 });
}

/** Only a refusal, or the server's word, shows that nothing was saved. */
function tellOfCancelling(error) {
  if (error.name === "AbortError" || error.status < 500) tell("Cancelled. Nothing was changed.");
  else complain(new Refusal(`${error.message} The history will show whether it was cancelled in time.`));
  return error;
}

/** Word a stale change's refusal for the page, with the unseen changes that were in its way. */
function explained({ message, changed }, seen, canGoAhead) {
  const [known, classes] = [new Set(seen.map(keyOf)), changed.map(splitPath)];
  const isInTheWay = (change) => change.classes.some((path) => classes.some((x) => isWithin(x, splitPath(path))));
  const unseen = model.history.filter((x) => !known.has(keyOf(x)) && isInTheWay(x));
  const lines = unseen.map((x) => `${described(x)} (${when(x)})`);
  const cause = message.slice(0, message.lastIndexOf(" If you still want it"));
  return new Refusal(cause, { lines, isStale: true, isFinal: !canGoAhead });
}

// The change itself is settled, and the next poll tries again.
const refreshIfPossible = () => refresh().catch(() => {});
