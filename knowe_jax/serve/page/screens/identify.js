// The screen of answers.

import { upload } from "../api.js";
import { useCamera } from "../camera.js";
import { button, byId, fill, icon, inViewFirst, make } from "../dom.js";
import { find, model, onChange, shortly } from "../model.js";
import { asTaken, photoOf, thumbnail } from "../photos.js";
import { chooseFiles } from "../picking.js";
import { explain } from "./why.js";
import { takeBack, teach } from "./teach.js";
import { count, percent, spoken } from "../words.js";

const AT_ONCE = 4; // Few enough that answers appear as they come.

let cards = [];
let isAsking = false;

export function identify(files) {
  const added = files.map(photoOf).map((photo) => {
    const body = make("div", { class: "body" });
    return { photo, body, element: make("li", { class: "panel card" }, thumbnail(photo), body) };
  });
  cards.unshift(...added);
  byId("answers").prepend(...added.map((card) => card.element));
  added[0].element.scrollIntoView({ block: "nearest" });
  askFor(added);
}

async function askFor(wanted) {
  for (const card of wanted) {
    card.isWaiting = true;
    if (!card.answer) draw(card);
  }
  showState();
  if (isAsking) return;
  isAsking = true;
  for (let batch; (batch = inViewFirst(cards.filter((x) => x.isWaiting)).slice(0, AT_ONCE)).length; ) {
    const { revision } = model;
    try {
      await Promise.all(batch.map((card) => card.photo.blob));
      for (const card of batch.filter((x) => x.photo.fault)) settle(card, { error: card.photo.fault }, revision);
      batch = batch.filter((x) => !x.photo.fault);
      const answers = batch.length ? await upload("predict", await asTaken(batch.map((card) => card.photo))) : [];
      batch.forEach((card, row) => settle(card, answers[row], revision));
    } catch (error) {
      // The rest would meet the same fate, unless it was this batch's size.
      const failed = error.status === 413 ? batch : cards.filter((x) => x.isWaiting);
      for (const card of failed) settle(card, { failure: error.message }, null);
    }
    showState();
  }
  isAsking = false;
}

function settle(card, answer, revision) {
  const isOvertaken = Boolean(answer.top) && revision !== model.revision;
  draw(Object.assign(card, { answer, revision, isWaiting: isOvertaken }));
}

const failedCards = () => cards.filter((x) => !x.isWaiting && x.answer.failure);

function showState() {
  const waiting = cards.filter((x) => x.isWaiting).length;
  byId("identify-screen").classList.toggle("filled", cards.length > 0);
  byId("answers-bar").hidden = !cards.length;
  byId("ask-again").hidden = waiting > 0 || !failedCards().length;
  byId("answers-state").textContent = waiting ? `${count(waiting, "photo")} to go…` : count(cards.length, "photo");
}

function draw(card) {
  const { answer, photo, body } = card;
  const file = make("small", { class: "file" }, photo.name);
  if (!answer) return fill(body, make("h3", { class: "muted" }, "Looking…"), file);
  if (!answer.top) {
    const [title, cause] = answer.error ? ["Cannot be read", `${answer.error}.`] : ["No answer", answer.failure];
    return fill(body, make("h3", {}, title), make("p", { class: "fault" }, cause[0].toUpperCase() + cause.slice(1)), file);
  }
  card.element.classList.toggle("unfamiliar", answer.unfamiliar);
  const guesses = make("ol", { class: "guesses" }, answer.top.map(guess));
  if (answer.unfamiliar) fill(body, verdict(card), naming(card), guesses);
  else fill(body, verdict(card), guesses, actions(card));
}

function actions(card) {
  const { photo, answer: { lineage, top, taught }, revision } = card;
  const confirm = () => learn(card, { title: "Teach this answer", picked: lineage });
  const correct = () => learn(card, { title: "What is it?", likely: top.slice(1).map((x) => x.lineage) });
  return make("div", { class: "buttons changes" }, [
    taught && make("p", { class: "tag good" }, icon("check"), `Taught as ${shortly(lineage)}`),
    button("Correct it", "small", correct),
    taught ? button("Take back", "small quiet", () => takeBack(photo, { revision })) : button("Confirm", "small quiet", confirm),
  ]);
}

/** The field is kept, so that a new answer does not wipe what is being typed. */
function naming(card) {
  card.field ??= make("input", { "aria-label": "What it is called", placeholder: "Its name", maxlength: 200, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    learn(card, { title: "What is it?", called: card.field.value.trim(), likely: card.answer.top.map((x) => x.lineage), isAtOnce: true });
  };
  return make("form", { class: "naming changes", onsubmit }, card.field, make("button", { class: "primary small" }, "Teach it"));
}

function verdict({ photo, answer: { label, lineage, confidence, unfamiliar, top, taught } }) {
  const above = lineage.length > 1 ? `in ${spoken(lineage.slice(0, -1))}` : "at the top level";
  const [title, note, look, tag] = unfamiliar
    ? ["Unfamiliar", "like nothing known", "warn", "New?"]
    : [label, find(lineage)?.below && !taught ? "kind unknown" : above, confidence < 0.6 && !taught ? "warn" : "good", taught ? "Taught" : percent(confidence)];
  const caveat = find(lineage)?.normal > 0 && make("small", {}, " · Not checked for flaws: use Find");
  const canExplain = top.length > 1 && model.head === "tree";
  const heading = canExplain ? button(title, "why", () => explain(photo), { title: "Show why" }) : title;
  const words = make("div", {}, make("h3", {}, heading), make("small", {}, note), caveat);
  return make("div", { class: "verdict" }, words, make("span", { class: `tag ${look}` }, tag));
}

function guess({ lineage, confidence }) {
  return make("li", {}, [
    make("span", {}, shortly(lineage, 2) + (find(lineage)?.below ? ", kind unknown" : "")),
    make("span", { class: "share" }, percent(confidence)),
    make("span", { class: "meter", "--share": `${100 * confidence}%` }),
  ]);
}

/** The name on a card that is being asked again may be of a class that has gone. */
function learn({ photo, revision }, lesson) {
  teach({ ...lesson, photos: [photo], seen: lesson.picked && !find(lesson.picked) ? { revision } : {} });
}

byId("identify-choose").onclick = () => chooseFiles(identify);
byId("identify-camera").onclick = () => useCamera(identify, true);
byId("ask-again").onclick = () => askFor(failedCards());
byId("answers-clear").onclick = () => {
  cards = [];
  fill(byId("answers"));
  showState();
  byId("identify-choose").focus();
};
onChange(() => askFor(cards.filter((card) => card.answer && !card.answer.error)));
