"""Random crops, shifts and flips on the device."""

import jax
import jax.numpy as jnp

ASPECT = 4 / 3
CROP_TRIES = 10


def random_view(key: jax.Array, images: jax.Array, min_area: float, flip: bool) -> jax.Array:
    """Crop, resize and flip each image [n, h, w, c] at random. Returns float32 of that shape."""
    count, height, width, _ = images.shape
    for_boxes, for_flips = jax.random.split(key)
    flips = jax.random.bernoulli(for_flips, 0.5 if flip else 0.0, (count,))
    return resized_crop(images, random_boxes(for_boxes, count, height, width, min_area), flips)


def shifted_view(
    key: jax.Array, images: jax.Array, shift: int, flip: bool, epoch: jax.Array
) -> jax.Array:
    """Move each uint8 image [n, h, w, c] by up to `shift` whole pixels each way. Returns float32.

    The edge is repeated and nothing is resampled, so a view is as sharp as a test image. With
    `flip`, an image is mirrored in every other epoch (Jordan, arXiv 2404.00498), since by chance
    half of the images would look the same way twice running.
    """
    count, height, width, _ = images.shape
    corners = jax.random.randint(key, (count, 2), -shift, shift + 1)
    boxes = jnp.concatenate([corners, jnp.tile(jnp.array([height, width]), (count, 1))], 1)
    # The sum of its pixels says which half an image is in, wherever it stands in a batch.
    turns = images.sum((1, 2, 3), jnp.int32) + epoch
    return resized_crop(images, boxes, flip & (turns % 2 == 1))


def random_flip(key: jax.Array, images: jax.Array, flip: bool) -> jax.Array:
    """The rest of `random_view`, for images that were cropped as they were decoded."""
    flips = jax.random.bernoulli(key, 0.5 if flip else 0.0, (len(images), 1, 1, 1))
    return jnp.where(flips, images[:, :, ::-1], images).astype(jnp.float32)


def random_boxes(key: jax.Array, count: int, height: int, width: int, min_area: float) -> jax.Array:
    """Return [count, 4]: top, left, height and width of Inception-style crops.

    Area and log aspect ratio are uniform. The first of ten draws that fits is taken, or else the
    whole image.
    """
    for_area, for_aspect, for_place = jax.random.split(key, 3)
    area = height * width * jax.random.uniform(for_area, (count, CROP_TRIES), minval=min_area)
    aspect = ASPECT ** jax.random.uniform(for_aspect, (count, CROP_TRIES), minval=-1)
    whole = jnp.array([height, width], jnp.float32)
    sizes = jnp.sqrt(jnp.stack([area / aspect, area * aspect], axis=-1))
    fits = jnp.all(sizes <= whole, axis=-1)
    first = jnp.take_along_axis(sizes, fits.argmax(1)[:, None, None], axis=1)[:, 0]
    size = jnp.where(fits.any(1, keepdims=True), first, whole)
    return jnp.concatenate([jax.random.uniform(for_place, (count, 2)) * (whole - size), size], 1)


def resized_crop(images: jax.Array, boxes: jax.Array, flips: jax.Array) -> jax.Array:
    """Stretch boxes [n, 4] of images [n, h, w, c] to full size, mirrored where `flips` [n].

    Bilinear resampling is two small matrix products, far faster than a gather.
    """
    _, height, width, _ = images.shape
    rows = _resampler(boxes[:, 0], boxes[:, 2], height)
    columns = _resampler(boxes[:, 1], boxes[:, 3], width)
    columns = jnp.where(flips[:, None, None], columns[:, ::-1], columns)
    stretched = jnp.einsum("nyh,nhwc->nywc", rows, images.astype(jnp.float32))
    return jnp.einsum("nxw,nywc->nyxc", columns, stretched)


def _resampler(start: jax.Array, length: jax.Array, size: int) -> jax.Array:
    """Return [n, size, size]: the weight of each source pixel in each output pixel."""
    pixels = jnp.arange(size)
    centres = start[:, None] + (pixels + 0.5) * length[:, None] / size - 0.5
    return jnp.maximum(1 - jnp.abs(jnp.clip(centres, 0, size - 1)[..., None] - pixels), 0)
