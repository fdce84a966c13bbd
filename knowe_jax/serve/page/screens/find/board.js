// A photo with boxes over it, which can be chosen, drawn, moved and resized.

import { button, make } from "../../dom.js";
import { areaOf } from "./edits.js";
import { middle, zooming } from "./zoom.js";

const LEAST_DRAG = 4; // Pixels of the screen. Less is a click.
const TINY = 36; // Also of the screen. A tag would be as large.
const SMALLEST = 2; // Pixels of the photo.
const HANDLES = { nw: [0, 1], ne: [2, 1], se: [2, 3], sw: [0, 3] }; // The corners that each one moves.

export function board(picture, { onChoose, onDraw, onEdit }) {
  const layer = make("div", { class: "boxes" });
  const content = make("div", { class: "content" }, picture, layer);
  const element = make("div", { class: "board", tabindex: -1 }, content);
  const zoomBy = zooming(element, content);
  let [size, shown, isDragging, waiting] = [null, new Map()];

  function place(outline, [left, top, right, bottom]) {
    const parts = { left, top, width: right - left, height: bottom - top };
    Object.entries(parts).forEach(([side, pixels], i) => (outline.style[side] = `${(100 * pixels) / size[i % 2]}%`));
    return outline;
  }

  /** In order, and within the photo. */
  function tidied(corners) {
    const ordered = [Math.min, Math.max].flatMap((pick) => [0, 1].map((i) => pick(corners[i], corners[i + 2])));
    return ordered.map((x, i) => Math.round(Math.min(Math.max(x, 0), size[i % 2])));
  }

  /** A box stops at the photo's edge, and keeps its size. */
  function moved(corners, shift) {
    const allowed = shift.map((x, i) => Math.min(Math.max(x, -corners[i]), size[i] - corners[i + 2]));
    return tidied(corners.map((x, i) => x + allowed[i % 2]));
  }

  function at({ clientX, clientY }) {
    const area = layer.getBoundingClientRect();
    return [((clientX - area.left) / area.width) * size[0], ((clientY - area.top) / area.height) * size[1]];
  }

  /** `onEnd` hears whether it was a drag that was completed. */
  function drag(down, onMove, onEnd) {
    const over = new AbortController();
    const on = (name, act) => addEventListener(name, (x) => x.pointerId === down.pointerId && act(x), { signal: over.signal });
    let hasMoved = false;
    const end = ({ type }) => {
      over.abort();
      isDragging = false;
      onEnd(hasMoved && type === "pointerup");
      if (waiting) show(...waiting);
      if (hasMoved) addEventListener("click", (x) => x.stopPropagation(), { capture: true, signal: AbortSignal.timeout(1) });
    };
    on("pointermove", (event) => {
      isDragging = hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) >= LEAST_DRAG;
      if (hasMoved) onMove(event);
    });
    for (const name of ["pointerup", "pointercancel"]) on(name, end);
  }

  /** `cornersAt` gets the pointer's shift and its place. */
  function reshape(down, outline, cornersAt, onDone, restore) {
    const start = at(down);
    let corners;
    const onMove = (event) => place(outline, (corners = cornersAt(at(event).map((x, i) => x - start[i]), start))).removeAttribute("hidden");
    drag(down, onMove, (isDone) => {
      restore();
      if (isDone && Math.min(corners[2] - corners[0], corners[3] - corners[1]) >= SMALLEST) onDone(corners);
    });
  }

  layer.addEventListener("pointerdown", (down) => {
    const [outline, isFinger] = [down.target.closest(".box"), down.pointerType === "touch"];
    const box = [...shown.values()].find((x) => x.outline === outline)?.box;
    if (down.button === 1 || (down.altKey && !down.button)) {
      const [left, top] = [element.scrollLeft + down.clientX, element.scrollTop + down.clientY];
      down.preventDefault();
      return drag(down, (event) => element.scrollTo(left - event.clientX, top - event.clientY), () => {});
    }
    if (!size || down.button || !down.isPrimary || element.closest(".read-only")) return;
    // A finger scrolls, unless it is on the chosen box, or one has asked to draw.
    if (box && (!isFinger || outline.matches(".chosen"))) {
      const own = HANDLES[down.target.dataset.handle];
      const resized = (shift) => tidied(box.corners.map((x, i) => x + (own.includes(i) ? shift[i % 2] : 0)));
      const cornersAt = own ? resized : (shift) => moved(box.corners, shift);
      reshape(down, outline, cornersAt, (corners) => onEdit(box, corners), () => place(outline, box.corners));
    } else if (!box && (!isFinger || element.matches(".drawing"))) {
      const draft = layer.appendChild(make("span", { class: "box draft", hidden: true }));
      const cornersAt = (shift, start) => tidied([...start, ...start.map((x, i) => x + shift[i])]);
      reshape(down, draft, cornersAt, onDraw, () => draft.remove());
    }
  });
  layer.addEventListener("click", (event) => event.target === layer && onChoose(null, event));

  /** `lookOf(box)` gives its `name`, the `tag` and `hue` of its class, and any `flag`. */
  function show(ofPhoto, boxes, chosen, lookOf) {
    if ((waiting = isDragging && [ofPhoto, boxes, chosen, lookOf])) return;
    const hadFocus = focused();
    element.style.setProperty("--shape", (size = ofPhoto)[0] / size[1]);
    const outlineOf = (box) => {
      const [{ name, tag, hue, flag }, isChosen] = [lookOf(box), chosen.has(box.key)];
      const looks = { box: true, chosen: isChosen, nameless: !box.lineage, taught: box.isTaught, flagged: flag };
      const handles = isChosen && chosen.size === 1 ? Object.keys(HANDLES).map((x) => make("i", { "data-handle": x })) : [];
      const attributes = { "aria-label": name, title: name, "aria-pressed": isChosen, "--hue": hue };
      const look = Object.keys(looks).filter((x) => looks[x]).join(" ");
      return place(button([make("span", {}, flag ?? tag), ...handles], look, (event) => onChoose(box, event), attributes), box.corners);
    };
    const smallOnTop = [...boxes].sort((a, b) => areaOf(b.corners) - areaOf(a.corners));
    shown = new Map(smallOnTop.map((box) => [box.key, { box, outline: outlineOf(box) }]));
    layer.replaceChildren(...[...shown.values()].map((x) => x.outline));
    markTiny();
    if (hadFocus) focus(hadFocus);
  }

  function markTiny() {
    const scale = size && layer.clientWidth / size[0];
    for (const { box, outline } of shown.values()) outline.classList.toggle("tiny", scale * areaOf(box.corners) ** 0.5 < TINY);
  }

  new ResizeObserver(markTiny).observe(layer);

  const focused = () => [...shown].find(([, x]) => x.outline === document.activeElement)?.[0];
  const focus = (key) => (shown.get(key)?.outline ?? element).focus({ preventScroll: true });
  const reveal = (key) => shown.get(key)?.outline.scrollIntoView({ block: "nearest", inline: "nearest" });
  const zoom = (factor, key) => zoomBy(factor, middle(shown.get(key)?.outline ?? element));
  return { element, show, focus, focused, reveal, zoom, moved, tidied };
}
