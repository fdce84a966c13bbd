"""Colour jitter, greyscale and blur on the device, of float images [n, h, w, c] in [0, 255]."""

import jax
import jax.numpy as jnp

_STRENGTH = 0.4  # Of brightness, contrast and saturation.
_HUE = 0.1
_SIGMAS = (0.1, 2.0)
_BLUR_RADIUS = 6  # Three times the largest σ.
_LUMA = (0.299, 0.587, 0.114)


def distort(
    key: jax.Array, images: jax.Array, jitter: float, greyscale: float, blur: float
) -> jax.Array:
    """Apply each of MoCo v2's three distortions to an image with its given probability."""
    for_choices, for_jitter, for_sigmas = jax.random.split(key, 3)
    draws = jax.random.uniform(for_choices, (3, len(images), 1, 1, 1))
    if jitter:
        images = jnp.where(draws[0] < jitter, _jittered(for_jitter, images), images)
    if greyscale:
        images = jnp.where(draws[1] < greyscale, grey(images), images)
    if blur:
        sigmas = jax.random.uniform(for_sigmas, (len(images),), jnp.float32, *_SIGMAS)
        images = jnp.where(draws[2] < blur, blurred(images, sigmas), images)
    return images


def _jittered(key: jax.Array, images: jax.Array) -> jax.Array:
    """Each image has its own strengths. One order for the batch is a quarter of the work."""
    for_amounts, for_order = jax.random.split(key)
    amounts = jax.random.uniform(for_amounts, (4, len(images), 1, 1, 1), minval=-1)
    factors = 1 + _STRENGTH * amounts
    changes = [
        lambda x: brightness(x, factors[0]),
        lambda x: contrast(x, factors[1]),
        lambda x: saturation(x, factors[2]),
        lambda x: hue(x, _HUE * amounts[3]),
    ]
    order = jax.random.permutation(for_order, len(changes))
    return jax.lax.scan(lambda x, i: (jax.lax.switch(i, changes, x), None), images, order)[0]


def grey(images: jax.Array) -> jax.Array:
    """Return the luma, [n, h, w, 1]."""
    if images.shape[-1] == 1:
        return images
    return jnp.sum(images * jnp.array(_LUMA), axis=-1, keepdims=True)


def brightness(images: jax.Array, factor: jax.Array) -> jax.Array:
    return _away_from(jnp.zeros(()), images, factor)


def contrast(images: jax.Array, factor: jax.Array) -> jax.Array:
    return _away_from(grey(images).mean((1, 2), keepdims=True), images, factor)


def saturation(images: jax.Array, factor: jax.Array) -> jax.Array:
    return _away_from(grey(images), images, factor)


def _away_from(origin: jax.Array, images: jax.Array, factor: jax.Array) -> jax.Array:
    return jnp.clip(origin + factor * (images - origin), 0, 255)


def hue(images: jax.Array, turns: jax.Array) -> jax.Array:
    """Turn the hue of HSV, keeping saturation and value."""
    if images.shape[-1] == 1:
        return images
    red, green, blue = jnp.split(images, 3, axis=-1)
    value = images.max(-1, keepdims=True)
    chroma = value - images.min(-1, keepdims=True)
    scaled = jnp.select(
        [value == red, value == green],
        [green - blue, blue - red + 2 * chroma],
        red - green + 4 * chroma,
    )
    sixths = (scaled / jnp.maximum(chroma, 1e-6) + 6 * turns + jnp.array([5, 3, 1])) % 6
    return value - chroma * jnp.clip(jnp.minimum(sixths, 4 - sixths), 0, 1)


def blurred(images: jax.Array, sigmas: jax.Array) -> jax.Array:
    """Blur each image with a Gaussian of its own σ [n], repeating the edge."""
    offsets = jnp.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1)
    taps = jax.nn.softmax(-0.5 * (offsets / sigmas[:, None]) ** 2)

    def mixing(size: int) -> jax.Array:
        sources = jnp.clip(jnp.arange(size) + offsets[:, None], 0, size - 1)
        return jnp.einsum("nt,tyh->nyh", taps, jax.nn.one_hot(sources, size))

    images = jnp.einsum("nyh,nhwc->nywc", mixing(images.shape[1]), images)
    return jnp.einsum("nxw,nywc->nyxc", mixing(images.shape[2]), images)
