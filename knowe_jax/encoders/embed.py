"""Features of many images, in batches of one shape, while the next images are being decoded."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.networks.joined import SideBySide
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.siglip.network import ImageTower
from knowe_jax.encoders.weights.pytorch import Variables
from knowe_jax.errors import UnreadablePhoto, all_readable
from knowe_jax.numerics import bucket, pad_rows
from knowe_jax.runtime.devices import by_rows, local_mesh, on_cpu
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

Item = TypeVar("Item")
Items = Sequence[Item] | np.ndarray
Opener = Callable[[Item], Image.Image]

_FEW = 16


def embed(
    encoder: Encoder, items: Items[Item], open_image: Opener[Item], title: str = "Embedding"
) -> np.ndarray:
    """Return float32 features [n, dim]. The first unreadable image raises."""
    return np.stack(all_readable(embed_each(encoder, items, open_image, title)))


def prepared(encoder: Encoder, items: Items[Item], open_image: Opener[Item]) -> np.ndarray:
    """Return the uint8 images [n, h, w, c] that the encoder would see."""
    return np.stack([encoder.preprocessing.prepare(open_image(item)) for item in items])


def embed_each(
    encoder: Encoder,
    items: Items[Item],
    open_image: Opener[Item],
    title: str = "Embedding",
    start: int = 0,
    exact: bool = False,
) -> Iterator[np.ndarray | UnreadablePhoto]:
    """Yield, in order, the features [dim] of each of a sequence of items, or why it has none.

    It begins with item `start`. Only the pixels of a few batches are held at any time.
    """
    mesh, network, shape = local_mesh(), build_network(encoder.settings), encoder.preprocessing
    size, total, items = batch_size(encoder, len(items)), len(items), items[start:]
    blank = np.zeros((shape.height, shape.width, len(shape.mean)), np.uint8)
    variables = encoder.variables
    # Compiled here, since two threads that met it at once would each compile it.
    example = jax.ShapeDtypeStruct((size, *blank.shape), np.uint8, sharding=by_rows(mesh))
    compiled = forward.lower(network, shape, variables, example, exact).compile()

    def decode(item: Item) -> np.ndarray | UnreadablePhoto:
        try:
            return shape.prepare(open_image(item))
        except UnreadablePhoto as error:
            return UnreadablePhoto(error.path, error.cause)  # A traceback would hold its pixels.

    def run(batch: list[np.ndarray | UnreadablePhoto]) -> list[np.ndarray | UnreadablePhoto]:
        pixels = np.stack([x if isinstance(x, np.ndarray) else blank for x in batch])
        images = jax.device_put(pad_rows(pixels, size), by_rows(mesh))
        features = np.array(compiled(variables, images))
        return [features[i] if isinstance(x, np.ndarray) else x for i, x in enumerate(batch)]

    decoded = map_ahead(decode, items, ahead=2 * size)
    if isinstance(items, np.ndarray) and items.dtype == np.uint8:
        decoded = iter(items) if items.shape[1:] == blank.shape and shape.crop == 1 else decoded
    batches = iter(lambda: list(itertools.islice(decoded, size)), [])
    with Progress(title, total, "images", start) as progress:
        # Two batches run at once: each fills the other's serial parts.
        for outcomes in map_ahead(run, batches, 2, threads=2):
            progress.advance(len(outcomes))
            yield from outcomes


def embed_few(encoder: Encoder, images: Iterable[Image.Image]) -> Iterator[np.ndarray]:
    """Yield the exact features [dim] of each, in the caller's thread and with no progress shown."""
    network, shape, rows = (
        build_network(encoder.settings),
        encoder.preprocessing,
        by_rows(local_mesh()),
    )
    # A CPU would spend as long on padding as on a picture.
    size, waiting = batch_size(encoder, 1 if on_cpu() else _FEW), map(shape.prepare, images)
    while batch := list(itertools.islice(waiting, size)):
        pixels = jax.device_put(pad_rows(np.stack(batch), size), rows)
        yield from np.array(forward(network, shape, encoder.variables, pixels, True))[: len(batch)]


def batch_size(encoder: Encoder, count: int) -> int:
    """Return how many images of `count` are embedded at once."""
    each = min(_images_per_device(encoder), bucket(count, smallest=1))
    return jax.local_device_count() * each


def _images_per_device(encoder: Encoder) -> int:
    # A CPU is fastest while a batch's feature maps fit its cache; an accelerator needs many.
    pixels = 2**17 if on_cpu() else 2**22
    if on_cpu() and isinstance(build_network(encoder.settings), ImageTower | SideBySide):
        pixels *= 2  # Its weights outweigh its maps, and are read once for each batch.
    most = max(1, pixels // (encoder.preprocessing.height * encoder.preprocessing.width))
    return min(1 << (most.bit_length() - 1), 64 if on_cpu() else 1024)


@functools.partial(jax.jit, static_argnums=(0, 1, 4))
def forward(
    network: nn.Module,
    preprocessing: Preprocessing,
    variables: Variables,
    images: jax.Array,
    exact: bool,
) -> jax.Array:
    """Return the features [n, dim] of prepared uint8 images [n, h, w, c].

    With `exact`, an accelerator computes in full float32, as a CPU does. A model needs that to take
    back on one machine what it was taught on another.
    """
    inputs = preprocessing.normalise(images, exact)
    if preprocessing.mirror:
        inputs = jnp.stack([inputs, inputs[:, :, ::-1]], axis=1).reshape(-1, *inputs.shape[1:])
    with jax.default_matmul_precision("highest") if exact else contextlib.nullcontext():
        features = cast(jax.Array, network.apply(variables, inputs))
    return features.reshape(len(images), 2, -1).mean(1) if preprocessing.mirror else features
