"""What the detector makes of a photo, and of words."""

import functools
from collections.abc import Sequence

import numpy as np
from PIL import Image

from knowe_jax.classifier.state.scenes import Scene, Scenes
from knowe_jax.detection.objectness import photo_sums
from knowe_jax.detection.tiles import Proposals, whole_area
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
    sums = photo_sums(functools.partial(propose, image), image.size, scene.corners, scene.is_object)
    return Scenes({}, {x: (sign * y * sums).astype(np.float32) for x, y in scene.weights.items()})


def text_vectors(texts: Sequence[str]) -> np.ndarray:
    """Return [n, dim], of length 1."""
    return _read(detector.published(), *texts)


@functools.lru_cache(maxsize=8)
def _read(network: detector.Detector, *texts: str) -> np.ndarray:
    """A server is asked for the same words again and again."""
    return network.read(texts)
