// The dialog that shows where in a photo the evidence for its answer lies.

import { upload } from "../api.js";
import { byId, fill } from "../dom.js";
import { shortly } from "../model.js";
import { jpegOf, thumbnail } from "../photos.js";

let shown;

export async function explain(photo) {
  const [text, pictures] = [byId("why-text"), byId("why-pictures")];
  shown = photo;
  fill(text, "Looking…");
  fill(pictures, thumbnail(photo));
  byId("why").showModal();
  const [why] = await upload("explain", [photo]).catch((error) => [{ error: error.message }]);
  if (shown !== photo) return;
  if (why.error) return fill(text, why.error);
  fill(text, `Red speaks for ${shortly(why.lineage)}, and against ${shortly(why.rival)}.`);
  pictures.append(thumbnail({ name: "The evidence", blob: Promise.resolve(jpegOf(why.picture)) }));
}
