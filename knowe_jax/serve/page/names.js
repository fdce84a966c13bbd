// The two fields that name a class: its own name, whole, and its parent. The server says what they mean.

import { post } from "./api.js";
import { find } from "./model.js";
import { folded, keyOf } from "./paths.js";
import { bestMatching, classField, suggesting } from "./search.js";
import { spoken } from "./words.js";

/** `more` gives classes to suggest that the model may lack. `onMeant` hears each lineage, or nothing. */
export function nameFields(name, parentInput, { more = () => [], onPick, onMeant }) {
  const [parent, suggest] = [classField(parentInput, true), suggesting(name, pick)];
  let [state, asked] = [{}, 0];

  /** `inside` is only a first guess unless `isPlaced`: a known name then goes to wherever that class is. */
  function open({ picked, called = "", inside = [], isPlaced = false, likely = [] }) {
    state = { picked, inside, isPlaced, likely };
    name.value = picked?.at(-1) ?? called;
    parent.open(picked?.slice(0, -1) ?? inside);
    suggest(name.value ? [] : likely);
    asked += 1;
  }

  /** Resolves to the `lineage`, and to a `question` if a known class may be meant instead. */
  async function meant() {
    const [{ picked, inside, isPlaced }, text] = [state, name.value];
    if (picked) return { lineage: picked };
    const within = (place) => post("name", { name: text, parent: place });
    let own = await within(isPlaced ? parent.value() : null);
    const planned = !isPlaced && !find(own.lineage) && more().find((x) => folded(x.at(-1)) === folded(own.lineage.at(-1)));
    if (planned) return { lineage: planned };
    if (!isPlaced && !find(own.lineage) && find(inside)) own = await within(inside);
    const question = own.rivals.length > 0 && `There is already ${own.rivals.slice(0, 3).map(spoken).join(", and ")}.`;
    return { lineage: own.lineage, question };
  }

  async function show() {
    const mine = ++asked;
    const { lineage } = name.value.trim() ? await meant().catch(() => ({})) : {};
    if (mine !== asked) return;
    if (lineage && !state.isPlaced && document.activeElement !== parentInput) parent.set(lineage.slice(0, -1));
    onMeant?.(lineage);
  }

  function pick(lineage) {
    [state.picked, name.value] = [lineage, lineage.at(-1)];
    parent.set(lineage.slice(0, -1));
    show();
    onPick?.(lineage);
  }

  name.addEventListener("input", () => {
    const text = name.value.trim();
    const untaught = more().filter((x) => !find(x) && folded(spoken(x)).includes(folded(text)));
    state.picked = null;
    if (!state.isPlaced) parent.set(find(state.inside) ? state.inside : []);
    suggest(text ? [...new Map([...untaught, ...bestMatching(text)].map((x) => [keyOf(x), x])).values()] : state.likely);
    show();
  });
  for (const event of ["input", "pick"]) {
    parentInput.addEventListener(event, () => {
      Object.assign(state, { isPlaced: true, picked: null });
      show();
    });
  }
  return { open, meant, show };
}
