// A photo's boxes are the server's answer, with the edits that are not taught yet laid over it.
// A box has `corners` in pixels, a `lineage` unless it is unfamiliar, and a `key` that lasts through edits.

const SAME_OBJECT = 0.5; // An IoU, as in lessons.

let drawn = 0;

export const areaOf = ([left, top, right, bottom]) => Math.max(right - left, 0) * Math.max(bottom - top, 0);

function iou(one, other) {
  const shared = areaOf(one.map((x, i) => (i < 2 ? Math.max : Math.min)(x, other[i])));
  return shared / (areaOf(one) + areaOf(other) - shared);
}

/** The one of `boxes` that is the same object, if any is. */
export const sameAs = (corners, boxes) =>
  boxes.filter((x) => iou(x.corners, corners) >= SAME_OBJECT).sort((a, b) => iou(b.corners, corners) - iou(a.corners, corners))[0];

export function editing() {
  // An edit is a box that knows the corners that it `was` given with. A deleted one has none of its own.
  let [edits, done, undone] = [[], [], []];

  function set(next) {
    [done, undone, edits] = [[...done, edits], [], next];
  }

  function boxesOn({ objects, marked }) {
    const told = marked.map(({ box, lineage }) => ({ key: `${box} ${lineage}`, corners: box, lineage, isTaught: true }));
    const found = objects.filter((x) => !x.taught && !sameAs(x.box, told));
    const given = new Set([
      ...told.filter((x) => x.lineage),
      ...found.map(({ box, lineage, unfamiliar }) => ({ key: `${box}`, corners: box, lineage: unfamiliar ? null : lineage })),
    ]);
    for (const { was } of edits) given.delete(was && sameAs(was, [...given]));
    for (const { corners } of edits) given.delete(corners && sameAs(corners, [...given].filter((x) => !x.isTaught)));
    return [...[...given].map((x) => ({ ...x, was: x.corners })), ...edits.filter((x) => x.corners)];
  }

  return {
    boxesOn,
    isEmpty: () => !edits.some((x) => x.corners || x.was),
    canUndo: () => done.length > 0,
    add(corners, lineage) {
      set([...edits, { key: `drawn ${++drawn}`, corners, lineage }]);
      return edits.at(-1);
    },
    change(boxes, fields) {
      const others = edits.filter((x) => !boxes.some((box) => box.key === x.key));
      set([...others, ...boxes.map((box) => ({ ...box, ...fields, isTaught: false }))]);
    },
    undo() {
      if (done.length) [undone, edits] = [[...undone, edits], done.pop()];
    },
    redo() {
      if (undone.length) [done, edits] = [[...done, edits], undone.pop()];
    },
    clear() {
      [edits, done, undone] = [[], [], []];
    },
    follow(moved) {
      const followed = (list) => list.map((x) => ({ ...x, lineage: x.lineage && moved(x.lineage) }));
      [edits, done, undone] = [followed(edits), done.map(followed), undone.map(followed)];
    },
    /** Where it has been said that there is no object, now or in an earlier lesson. */
    falseFinds(answer) {
      const earlier = answer.marked.filter((x) => !x.lineage && `${x.box}` !== `0,0,${answer.size}`).map((x) => x.box);
      const [deleted, boxes] = [edits.filter((x) => x.was && !x.corners).map((x) => x.was), boxesOn(answer)];
      return [...earlier, ...deleted].filter((x) => !sameAs(x, boxes));
    },
  };
}
