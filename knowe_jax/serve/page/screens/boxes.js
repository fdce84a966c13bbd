// A photo with boxes over it, which can be chosen, drawn, moved and resized.

import { button, fill, make } from "../dom.js";

const SMALLEST = 0.01; // Of a side. A shorter drag is a click.
const STEP = 0.01;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const within = (share) => Math.min(Math.max(share, 0), 1);

/** A box's `corners` are left, top, right and bottom, as shares of the photo's sides. */
export function board(picture, { onChoose, onDraw, onRemove }) {
  const layer = make("div", { class: "boxes" });
  const element = make("div", { class: "board" }, picture, layer);
  let shown = new Map();

  function place(outline, [left, top, right, bottom]) {
    const shares = { left, top, width: right - left, height: bottom - top };
    for (const [side, share] of Object.entries(shares)) outline.style[side] = `${100 * share}%`;
    return outline;
  }

  /** Arrows move a box, and with Shift its far corner. */
  function onKey(event, box) {
    if (["Delete", "Backspace"].includes(event.key)) return onRemove(box);
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const moved = box.corners.map((x, i) => within(x + (event.shiftKey && i < 2 ? 0 : STEP * ARROWS[event.key][i % 2])));
    if (isLargeEnough(moved)) place(event.target, (box.corners = moved));
  }

  layer.addEventListener("pointerdown", (down) => {
    // A finger scrolls, and a press on a box chooses it, unless one has asked to draw.
    if (down.button || !(element.matches(".drawing") || (down.target === layer && down.pointerType === "mouse"))) return;
    const area = layer.getBoundingClientRect();
    const at = ({ clientX, clientY }) => [within((clientX - area.left) / area.width), within((clientY - area.top) / area.height)];
    const upTo = (event) => [Math.min, Math.max].flatMap((pick) => at(down).map((x, i) => pick(x, at(event)[i])));
    const draft = layer.appendChild(place(make("span", { class: "box chosen" }), upTo(down)));
    down.preventDefault();
    layer.setPointerCapture(down.pointerId);
    layer.onpointermove = (event) => place(draft, upTo(event));
    layer.onpointerup = layer.onpointercancel = (event) => {
      layer.onpointermove = layer.onpointerup = layer.onpointercancel = null;
      draft.remove();
      if (event.type === "pointerup" && isLargeEnough(upTo(event))) onDraw(upTo(event));
    };
  });

  /** `lookOf(box)` gives its `name`, and the `number` and `hue` of its class. */
  function show(boxes, chosen, lookOf) {
    const size = ({ corners: [left, top, right, bottom] }) => (right - left) * (bottom - top);
    const outline = (box) => {
      const { name, number, hue } = lookOf(box);
      const attributes = { "aria-label": name, title: name, "--hue": hue, onkeydown: (event) => onKey(event, box) };
      const look = `box ${box === chosen ? "chosen" : ""} ${box.lineage ? "" : "nameless"}`;
      return [box, place(button(make("span", {}, number), look, () => onChoose(box), attributes), box.corners)];
    };
    shown = new Map([...boxes].sort((a, b) => size(b) - size(a)).map(outline)); // Small ones on top.
    fill(layer, [...shown.values()]);
  }

  return { element, show, focus: (box) => shown.get(box)?.focus() };
}

const isLargeEnough = ([left, top, right, bottom]) => Math.min(right - left, bottom - top) >= SMALLEST;
