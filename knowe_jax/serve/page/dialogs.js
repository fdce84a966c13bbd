// A dialog that sends one request, and stays open with the reason if that is refused.

import { button, fill, make } from "./dom.js";

// The server's last sentence names a field of the API. Here a button stands for it.
const REMEDIES = { force: "Use this name anyway", merge: "Merge them", may_remove: "Go ahead" };
const ABOUT_A_FIELD = /[^.]*\b(force|merge|may_remove)=true.*$/;

/** Resolves to what `send(extraFields, signal)` returned, or to nothing if it was cancelled. */
export function ask(dialog, title, send, isAtOnce = false) {
  const [heading, form, fields, fault, submit, cancel] =
    ["h2", "form", "fieldset", ".error", "form > .buttons .primary", ".cancel"].map((x) => dialog.querySelector(x));
  const stop = new AbortController();

  return new Promise((resolve) => {
    async function attempt(extra) {
      fault.hidden = true;
      fields.disabled = submit.disabled = true;
      try {
        resolve(await send(extra, stop.signal)); // Even if it was closed meanwhile: that was too late.
        if (!stop.signal.aborted) dialog.close();
      } catch (error) {
        if (stop.signal.aborted) return resolve();
        fields.disabled = false;
        submit.disabled = Boolean(error.isFinal);
        // A remedy that was overtaken, such as a merge, is offered again.
        const field = error.isStale && !error.isFinal ? Object.keys(extra).at(-1) : error.retry_with;
        showFault(fault, error, REMEDIES[field] && button(REMEDIES[field], "small", () => attempt({ ...extra, [field]: true })));
        // A second press of Enter must not go ahead unread.
        (error.isStale ? cancel : fault.querySelector("button") ?? fields.querySelector("input") ?? submit).focus();
      }
    }

    form.onsubmit = (event) => {
      event.preventDefault();
      attempt({});
    };
    fields.oninput = () => (fault.hidden = true);
    dialog.onclose = () => {
      if (dialog.open) return; // The event of its last use came late.
      stop.abort();
      if (!fields.disabled) resolve();
    };
    if (cancel) cancel.onclick = () => dialog.close();
    heading.textContent = title;
    fault.hidden = true;
    fields.disabled = submit.disabled = false;
    dialog.showModal();
    if (isAtOnce) attempt({});
  });
}

export function showFault(box, { message, retry_with: field, lines = [] }, remedy) {
  fill(
    box,
    make("p", {}, field ? message.replace(ABOUT_A_FIELD, "") : message),
    lines.length && make("ul", {}, lines.map((line) => make("li", {}, line))),
    remedy,
  ).hidden = false;
}
