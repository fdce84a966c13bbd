// A photo on the page: its name, what is sent of it, and its thumbnail.

import { post, Refusal, upload } from "./api.js";
import { icon, make } from "./dom.js";
import { model } from "./model.js";
import { count } from "./words.js";

// Encoders see a few hundred pixels. Shrinking lets a pile from a phone fit one request.
const SHORTER_SIDE = 768;
const SMALL_BYTES = 400_000;
const FEWEST_SHADES = 8;
const [AT_ONCE, IDS_AT_ONCE] = [8, 1000];

let [shrinking, previewing] = [Promise.resolve(), Promise.resolve()];

/** Once its `blob` is there, a photo that is too large to be sent has a `fault`. */
export function photoOf(file) {
  const photo = { name: file.name, file, pixels: 0 };
  shrinking = shrinking.then(() => shrunk(photo)); // One at a time: each is decoded at full size.
  photo.blob = shrinking.then((blob) => {
    const most = model.limits?.photo_bytes;
    if (blob.size > most) photo.fault = `it is over ${most / 2 ** 20} MB. Choose a smaller copy`;
    return blob;
  });
  return photo;
}

/** A lesson sends the files themselves while they fit, so that the model knows them again anywhere. */
export async function asTaken(photos) {
  const { request_bytes: mostBytes, photo_bytes: mostOfOne, photo_pixels: mostPixels } = model.limits;
  const small = await Promise.all(photos.map((x) => x.blob));
  let room = 0.9 * mostBytes - small.reduce((sum, x) => sum + x.size, 0); // The form takes some too.
  return photos.map(({ name, file, pixels }, i) => {
    const fits = file.size <= Math.min(room, mostOfOne) && pixels <= mostPixels;
    if (fits) room -= file.size;
    return { name, blob: fits ? file : small[i] };
  });
}

export const sendable = async (photo) => (await asTaken([photo]))[0];

/** Give each readable photo `taught`: its `id`, and the `classes` and `boxes` that the model has for it. */
export async function recognise(photos, onProgress, signal) {
  const { revision } = model;
  for (let start = 0; start < photos.length; start += AT_ONCE) {
    onProgress?.(start, photos.length);
    await Promise.all(photos.slice(start, start + AT_ONCE).map((x) => x.blob));
    const some = photos.slice(start, start + AT_ONCE).filter((x) => !x.fault);
    const answers = some.length ? await upload("photos", await asTaken(some), {}, { signal }) : [];
    some.forEach((photo, row) => (photo.taught = answers[row].id && answers[row]));
  }
  if (revision !== model.revision) await recall(photos);
}

/** Bring that up to date, with no upload. */
export async function recall(photos) {
  const [known, { revision }] = [photos.filter((x) => x.taught), model];
  for (let start = 0; start < known.length; start += IDS_AT_ONCE) {
    const some = known.slice(start, start + IDS_AT_ONCE);
    const answers = await post("taught", { ids: some.map((x) => x.taught.id) });
    if (revision !== model.revision) return recall(photos);
    some.forEach((photo, row) => (photo.taught = answers[row]));
  }
}

/** The page may load no data URL. */
export const jpegOf = (base64) => new Blob([Uint8Array.from(atob(base64.split(",").at(-1)), (x) => x.charCodeAt())], { type: "image/jpeg" });

/** The server reads formats that a browser cannot show, such as TIFF and HEIC. */
function previewOf(photo, blob) {
  const ask = () => upload("preview", [{ name: photo.name, blob }]).then(({ picture }) => jpegOf(picture), () => null);
  return (photo.preview ??= previewing = previewing.then(ask));
}

/** If it `isWhole`, it has every pixel, to zoom in on. */
export function thumbnail(photo, isWhole = false) {
  const image = make("img", { class: "thumb", alt: photo.name, title: photo.name, draggable: false });
  const showIcon = () => image.replaceWith(make("span", { class: "thumb", role: "img", title: photo.name }, icon("photo")));
  const load = (blob) => new Promise((resolve) => {
    image.onload = image.onerror = ({ type }) => {
      URL.revokeObjectURL(image.src);
      resolve(type === "load");
    };
    image.src = URL.createObjectURL(blob);
  });
  photo.blob.then(async (blob) => {
    if (!photo.fault && (await load(isWhole ? (await sendable(photo)).blob : blob))) return;
    const preview = !photo.fault && (await previewOf(photo, blob));
    if (!preview || !(await load(preview))) showIcon();
  });
  return image;
}

/** Resolves to the photos that can be sent, and refuses here what the server would refuse after the upload. */
export async function prepare(photos, signal, onProgress) {
  const { request_photos: most, request_bytes: mostBytes } = model.limits;
  if (photos.length > most) {
    throw new Refusal(`That is ${count(photos.length, "photo")}. Send at most ${count(most, "photo")} at a time.`);
  }
  let bytes = 0;
  for (const [done, photo] of photos.entries()) {
    onProgress(done, photos.length);
    const { size } = await photo.blob;
    if (!photo.fault) bytes += size;
    signal.throwIfAborted();
  }
  if (bytes > mostBytes) throw new Refusal(`The photos are over ${mostBytes / 2 ** 20} MB together. Send fewer.`);
  return photos.filter((photo) => !photo.fault);
}

/** A canvas has 8 bits, and only the server knows the model's range: so for a TIFF or a 16-bit PNG. */
async function mayBeDeep(file) {
  const start = await file.slice(0, 25).arrayBuffer().catch(() => []);
  return /^(II|MM|\x89PNG.{20}\x10)/s.test(String.fromCharCode(...new Uint8Array(start)));
}

const isBlank = (rgba) => rgba.every((shade, i) => Math.abs(shade - rgba[i % 4]) < FEWEST_SHADES);

async function shrunk(photo) {
  const { file } = photo;
  if (file.size <= SMALL_BYTES || file.size > model.limits?.request_bytes || await mayBeDeep(file)) return file;
  const image = await createImageBitmap(file).catch(() => null);
  if (!image) return file;
  photo.pixels = image.width * image.height;
  const scale = Math.min(1, SHORTER_SIDE / Math.min(image.width, image.height));
  const [width, height] = [image.width, image.height].map((side) => Math.round(side * scale));
  const canvas = make("canvas", { width, height });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "#fff", imageSmoothingQuality: "high" });
  pen.fillRect(0, 0, width, height); // The server too lays transparency over white.
  pen.drawImage(image, 0, 0, width, height);
  image.close();
  if (isBlank(pen.getImageData(0, 0, width, height).data)) return file; // The server may find more in it.
  return (await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92))) ?? file;
}
