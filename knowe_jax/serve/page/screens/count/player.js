// A video to look through: in the browser's own player or, if that cannot play it, as the server's stills.

import { upload } from "../../api.js";
import { make } from "../../dom.js";
import { jpegOf } from "../../photos.js";

/**
 * Resolves to `{picture, size, slider, play, seconds(), still(), close()}`. `size` is that of the upright
 * frame, in which the server measures. `still` resolves to the present frame as a JPEG.
 */
export async function playerOf(file, signal) {
  const slider = make("input", { type: "range", step: "any", value: 0, "aria-label": "Time" });
  return (await native(file, slider)) ?? (await ofStills(file, slider, signal));
}

async function native(file, slider) {
  const picture = Object.assign(make("video", { class: "thumb", playsinline: "", preload: "auto" }), { muted: true });
  const next = (name) => new Promise((resolve) => picture.addEventListener(name, resolve, { once: true }));
  const close = () => URL.revokeObjectURL(picture.src);
  picture.src = URL.createObjectURL(file);
  await Promise.race([next("loadeddata"), next("error")]);
  if (picture.error || !picture.videoWidth || !Number.isFinite(picture.duration)) return close();
  const size = [picture.videoWidth, picture.videoHeight];
  slider.max = picture.duration;
  slider.addEventListener("input", () => (picture.currentTime = slider.value));
  picture.addEventListener("timeupdate", () => picture.paused || (slider.value = picture.currentTime));

  async function still() {
    picture.pause();
    if (picture.seeking) await next("seeked");
    const canvas = make("canvas", { width: size[0], height: size[1] });
    canvas.getContext("2d").drawImage(picture, 0, 0);
    return new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.95));
  }

  const play = () => (picture.paused ? picture.play() : picture.pause());
  return { picture, size, slider, play, still, close, seconds: () => Number(slider.value) };
}

async function ofStills(file, slider, signal) {
  const { size, stills } = await upload("stills", [{ name: file.name, blob: file }], {}, { signal });
  const picture = make("img", { class: "thumb", alt: file.name, draggable: false });
  const still = () => jpegOf(stills[slider.value].jpeg);
  const close = () => URL.revokeObjectURL(picture.src);
  const show = () => {
    close();
    picture.src = URL.createObjectURL(still());
  };
  Object.assign(slider, { step: 1, max: stills.length - 1, value: 0 }).addEventListener("input", show);
  show();
  return { picture, size, slider, still, close, seconds: () => stills[slider.value].seconds };
}
