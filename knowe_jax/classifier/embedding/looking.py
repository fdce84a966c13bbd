"""What the two networks of finding make of a photo, and of words."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from knowe_jax.detection.tiles import Proposals, whole_area
from knowe_jax.encoders import patches
from knowe_jax.encoders.owlvit import detector


class Sight(NamedTuple):
    """A photo's patches [grid, grid, dim] by zoom, and any proposals, in shares of its sides."""

    patches: dict[int, np.ndarray]
    proposals: Proposals | None


def load_networks(of_patches: bool, of_proposals: bool) -> None:
    """Call it before threads use them, or each would load them."""
    if of_patches:
        patches.published().load()
    if of_proposals:
        detector.published().load()


def sight_of(image: Image.Image, zooms: Iterable[int], proposes: bool) -> Sight:
    own = {zoom: patches.published().look(image, zoom) for zoom in zooms}
    return Sight(own, _proposals(image) if proposes else None)


def propose(image: Image.Image, area: np.ndarray) -> Proposals:
    """Look at an area [4] of a photo, and answer in its pixels."""
    seen = _proposals(part := image.crop(tuple(area.tolist())))
    return seen._replace(area=area, boxes=seen.boxes * np.tile(part.size, 2) + np.tile(area[:2], 2))


def text_vectors(texts: Sequence[str]) -> np.ndarray:
    """Return [n, dim], of length 1."""
    return _read(detector.published(), *texts)


def _proposals(image: Image.Image) -> Proposals:
    network = detector.published()
    boxes, vectors, shifts, scales = map(np.asarray, network.look(network.prepare(image)))
    return Proposals(whole_area((1, 1)), boxes.clip(0, 1), vectors, shifts, scales)


@functools.lru_cache(maxsize=8)
def _read(network: detector.Detector, *texts: str) -> np.ndarray:
    """A server is asked for the same words again and again."""
    return network.read(texts)
