// Zooming a picture within its frame, which then scrolls.

const MOST = 16;

export function zooming(frame, content) {
  let [zoom, apart] = [1];

  /** The point under `[x, y]` of the window stays there. */
  function by(factor, [x, y]) {
    const [before, area] = [zoom, frame.getBoundingClientRect()];
    zoom = Math.min(Math.max(zoom * factor, 1), MOST);
    const [left, top] = [[frame.scrollLeft, x - area.left], [frame.scrollTop, y - area.top]]
      .map(([scrolled, offset]) => ((scrolled + offset) * zoom) / before - offset);
    content.style.width = `${100 * zoom}%`;
    frame.classList.toggle("zoomed", zoom > 1);
    frame.scrollTo(left, top);
  }

  function pinch(event) {
    if (event.touches.length !== 2) return;
    const [one, other] = [...event.touches].map((x) => [x.clientX, x.clientY]);
    const now = Math.hypot(one[0] - other[0], one[1] - other[1]);
    if (event.type === "touchmove") by(now / apart, one.map((x, i) => (x + other[i]) / 2));
    if (event.cancelable) event.preventDefault();
    apart = now;
  }

  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // A trackpad's pinch has the first too.
    event.preventDefault();
    by(Math.exp(-Math.max(Math.min(event.deltaY, 30), -30) / 100), [event.clientX, event.clientY]);
  }, { passive: false });
  for (const name of ["touchstart", "touchmove"]) frame.addEventListener(name, pinch, { passive: false });
  return by;
}

export function middle(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [left + width / 2, top + height / 2];
}
