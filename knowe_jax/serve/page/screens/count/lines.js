// Lines over a video, drawn by dragging, and moved by their ends with a pointer or the arrows.

import { ARROWS, button, fill, make } from "../../dom.js";

const [SHORTEST, STEP] = [0.03, 0.01]; // Of the frame.

const within = (share) => Math.min(Math.max(share, 0), 1);

/** Each of `lines` is two points, in shares of the frame's sides. */
export function lineLayer([width, height], onChange) {
  const [element, lines] = [make("div", { class: "lines" }), []];

  function at({ clientX, clientY }) {
    const area = element.getBoundingClientRect();
    return [within((clientX - area.left) / area.width), within((clientY - area.top) / area.height)];
  }

  function add(line) {
    const [stroke, number] = [make("span", { class: "stroke" }), lines.push(line)];
    const ends = line.map((_, end) => button(end ? `${number}` : "", "end", () => {}, {
      "aria-label": `${end ? "End" : "Start"} of line ${number}`,
      onpointerdown: (event) => drag(event, (point) => move(end, point)),
      onkeydown: (event) => {
        if (!ARROWS[event.key]) return;
        event.preventDefault();
        move(end, line[end].map((x, i) => within(x + STEP * ARROWS[event.key][i])));
      },
    }));
    const put = (part, [x, y]) => Object.assign(part.style, { left: `${100 * x}%`, top: `${100 * y}%` });

    function move(end, point) {
      line[end] = point;
      const [x, y] = [line[1][0] - line[0][0], ((line[1][1] - line[0][1]) * height) / width];
      Object.assign(put(stroke, line[0]), { width: `${100 * Math.hypot(x, y)}%`, rotate: `${Math.atan2(y, x)}rad` });
      ends.forEach((handle, own) => put(handle, line[own]));
      onChange();
    }

    element.append(stroke, ...ends);
    move(0, line[0]);
    return move;
  }

  function drag(down, onMove) {
    if (down.button) return;
    down.stopPropagation();
    down.currentTarget.setPointerCapture(down.pointerId);
    element.onpointermove = (event) => onMove(at(event));
    element.onpointerup = element.onpointercancel = () => (element.onpointermove = null);
  }

  element.addEventListener("pointerdown", (down) => {
    let move;
    drag(down, (point) => {
      if (move) move(1, point);
      else if (Math.hypot(...point.map((x, i) => x - at(down)[i])) >= SHORTEST) move = add([at(down), point]);
    });
  });

  function clear() {
    lines.length = 0;
    fill(element);
    onChange();
  }

  const inPixels = () => lines.map((line) => line.flatMap(([x, y]) => [x * width, y * height]).map(Math.round).join(","));
  return { element, add, clear, inPixels };
}
