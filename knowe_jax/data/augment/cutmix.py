"""CutMix (Yun et al., ICCV 2019) on the device."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def cutmix(
    key: jax.Array, images: jax.Array, targets: jax.Array, chance: ArrayLike
) -> tuple[jax.Array, jax.Array]:
    """With this chance, give an image [n, h, w, c] a rectangle of the one before it.

    Its targets [n, classes] take that image's in proportion to the pixels. A rectangle has a
    uniform share of the area and a uniform centre, and is cut off at the edge.
    """
    count, height, width, _ = images.shape
    draw, area, down, across = jax.random.uniform(key, (4, count, 1))
    reach = jnp.where(draw < chance, jnp.sqrt(area) / 2, 0)
    rows = jnp.abs((jnp.arange(height) + 0.5) / height - down) < reach
    columns = jnp.abs((jnp.arange(width) + 0.5) / width - across) < reach
    is_pasted = (rows[:, :, None] & columns[:, None])[..., None]
    share = is_pasted.mean((1, 2))
    # Batches are shuffled, and a neighbour is mostly on the same device.
    mixed = jnp.where(is_pasted, jnp.roll(images, 1, 0), images)
    return mixed, (1 - share) * targets + share * jnp.roll(targets, 1, 0)
