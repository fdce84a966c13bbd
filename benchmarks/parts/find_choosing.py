"""Other values for those constants of the finder that leave its sums as they are."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from knowe_jax.classifier.embedding.looking import sight_of
from knowe_jax.classifier.state.finder import TaughtFinder
from knowe_jax.detection import constants
from knowe_jax.detection.anchors import Anchors
from knowe_jax.detection.detector import Weights
from knowe_jax.detection.metrics import average_precision, true_positives

NAMES = "PATCH_RIDGE", "PROPOSAL_RIDGE", "SIDES_RIDGE", "SHAPE_STEP", "STRIDE"
NAMES += "NMS_IOU", "VOTING", "PART", "PRIOR"
FACTORS = 1, 2 / 3, 3 / 2


def validated(finder: TaughtFinder, boxes: Mapping[Path, np.ndarray]) -> np.ndarray:
    """Return the AP [names, factors] on photos with their boxes [n, 4], in pixels."""
    scenes, (zoom, proposes), photos = finder.state.scenes, finder.choice.recipe, []
    for path, corners in boxes.items():
        image = Image.open(path).convert("RGB")
        patches, proposals = sight_of(image, [zoom], proposes)
        photos.append((patches[zoom], proposals, corners / np.tile(image.size, 2)))

    def precision(name: str, factor: float) -> float:
        with mock.patch.object(
            constants, name, np.multiply(getattr(constants, name), factor).tolist()
        ):
            anchors = functools.cache(functools.partial(Anchors, scenes.relative_corners()))
            detector = replace(finder.detector, anchors=anchors)
            if name.endswith("RIDGE"):
                detector = replace(detector, weights=Weights.of(scenes.total))
            found = [(detector.detect(*seen), truth) for *seen, truth in photos]
        scores = np.concatenate([x.scores for x, _ in found])
        is_true = np.concatenate([true_positives(x.boxes, truth) for x, truth in found])
        return 100 * average_precision(scores, is_true, sum(map(len, boxes.values())))

    shipped = precision("PART", 1)
    return np.array([[shipped, *(precision(name, x) for x in FACTORS[1:])] for name in NAMES])


def left_out_gains(found: np.ndarray) -> Iterator[list[str]]:
    """`found` is [domains, names, factors]."""
    for name, own in zip(NAMES, found.swapaxes(0, 1), strict=True):
        best = (own.sum(0) - own).argmax(1)
        gains = own[np.arange(len(own)), best] - own[:, 0]
        cells = (f"×{FACTORS[x]:.2g}: {gain:+.1f}" for x, gain in zip(best, gains, strict=True))
        yield [f"`{name}`", *cells, f"{gains.mean():+.1f}"]
