"""What the detector makes of a photo, and of words."""

import functools
from collections.abc import Sequence

import numpy as np
from PIL import Image

from knowe_jax.classifier.state.scenes import Scene, Scenes, summed
from knowe_jax.detection.objectness import photo_sums
from knowe_jax.detection.tiles import Proposals, tiles, whole_area
from knowe_jax.encoders.owlvit import detector


def load_detector() -> None:
    """Call it before threads use the detector, or each would load it."""
    detector.published().load()


def propose(image: Image.Image, area: np.ndarray) -> Proposals:
    """Look at an area [4] of a photo."""
    is_whole, network = (area == whole_area(image.size)).all(), detector.published()
    part = image if is_whole else image.crop(tuple(area.tolist()))
    boxes, vectors, shifts, scales = map(np.asarray, network.look(network.prepare(part)))
    boxes = boxes.clip(0, 1) * np.tile(part.size, 2) + np.tile(area[:2], 2)
    return Proposals(area, boxes, vectors, shifts, scales)


def scene_sums(image: Image.Image, scene: Scene, sign: int) -> Scenes:
    """Return what a photo adds to the finder's sums or, with a `sign` of −1, what takes it out."""
    areas = [whole_area(image.size), *tiles(image.size, scene.tile)]
    views, is_partial = [propose(image, area) for area in areas], scene.first_tile is not None
    sums, shares = photo_sums(views, scene.corners, scene.is_object, is_partial)
    own = zip(scene.labels, (sign * scene.share_weight * shares).astype(np.float32), strict=True)
    return Scenes({}, np.asarray(sign * scene.weight * sums, np.float32), summed(own))


def text_vectors(texts: Sequence[str]) -> np.ndarray:
    """Return [n, dim], of length 1."""
    return _read(detector.published(), *texts)


@functools.lru_cache(maxsize=8)
def _read(network: detector.Detector, *texts: str) -> np.ndarray:
    """A server is asked for the same words again and again."""
    return network.read(texts)
