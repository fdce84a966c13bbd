// News and errors in the corner. Plain news goes by itself; warnings and errors stay.

import { button, byId, fill, icon, make } from "./dom.js";

const SHOWN_MS = 7000;

export function tell(text, { warnings = [], action, stays = false } = {}) {
  const notice = show("notice", text, action);
  if (warnings.length) {
    const list = make("ul", { "aria-label": "Warnings", tabindex: 0 }, warnings.map((x) => make("li", {}, x)));
    notice.append(list);
  } else if (!stays) {
    setTimeout(() => notice.matches(":hover, :focus-within") || notice.remove(), SHOWN_MS);
  }
}

export function complain(error) {
  if (error.name !== "AbortError") show("notice bad", error.message).setAttribute("role", "alert");
}

function show(look, text, action) {
  const close = button(icon("close"), "small quiet", () => notice.remove(), { "aria-label": "Dismiss" });
  const notice = make("div", { class: look }, make("p", {}, text), make("div", { class: "buttons" }, action, close));
  fill(byId("notices"), notice);
  return notice;
}
