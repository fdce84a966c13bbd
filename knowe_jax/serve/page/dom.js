// Making elements. Text only ever becomes text nodes, so no name can turn into markup.

export const byId = (id) => document.getElementById(id);

/** Keys that start with "on" are listeners, those with "--" are CSS variables, the rest attributes. */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

/**
 * Replace an element's children. Lists are flattened, and what is false or empty is left out.
 * The focus stays inside: on the control of the same words, or else on the one in the same place.
 */
export function fill(element, ...children) {
  const [focused, controls] = [document.activeElement, () => [...element.querySelectorAll("button, input")]];
  const place = element.contains(focused) ? controls().indexOf(focused) : -1;
  element.replaceChildren(...children.flat().filter(Boolean));
  if (place < 0) return element;
  const now = controls();
  const same = now.find((x) => x === focused) ?? now.find((x) => x.textContent === focused.textContent);
  (same ?? now[place] ?? now.at(-1))?.focus({ preventScroll: true });
  return element;
}

/** Sort things that have an `element`. */
export function inViewFirst(things) {
  const isInView = ({ element }) => {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  };
  return [...things.filter(isInView), ...things.filter((x) => !isInView(x))];
}

export function button(content, look, onclick, attributes = {}) {
  return make("button", { type: "button", class: look, onclick, ...attributes }, content);
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#i-${name}`);
  svg.append(use);
  return svg;
}

/** Without a `total`, the bar only shows that something is going on. */
export function showProgress(box, text, done, total) {
  const [words, bar] = box.children;
  words.textContent = total ? `${text}: ${done} of ${total}` : `${text}…`;
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
}

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
