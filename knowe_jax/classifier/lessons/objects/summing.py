"""What one boxed photo adds to the finder's sums."""

import functools

import numpy as np
from PIL import Image

from knowe_jax.classifier.embedding.looking import Sight, propose
from knowe_jax.classifier.state.scenes import NO_ZOOM, SQUARES, TOTALS, Scene, Scenes, summed
from knowe_jax.classifier.store.migrations.proposal_finder import earlier_sums
from knowe_jax.detection import sums
from knowe_jax.detection.pooling import descriptions


def zooms_of(scene: Scene) -> tuple[int, ...]:
    return () if scene.zoom == NO_ZOOM else (scene.zoom // 2, scene.zoom)


def scene_sums(image: Image.Image, sight: Sight, photo: int, scene: Scene, sign: int) -> Scenes:
    """With a `sign` of −1, return what takes it out again. `photo` is its digest."""
    if scene.zoom == NO_ZOOM:
        own, totals = earlier_sums(functools.partial(propose, image), scene), {}
    else:
        assert sight.proposals is not None
        marks, views = scene.marks, [sight.patches[zoom] for zoom in zooms_of(scene)]
        rows = np.concatenate([descriptions(x, marks.objects) for x in views]).astype(np.float32)
        own = {
            sums.PATCHES: sums.patch_sums(views, marks, photo),
            sums.PROPOSALS: sums.proposal_sums(sight.proposals, marks),
            sums.SIDES: sums.side_sums(sight.proposals, marks),
            SQUARES: rows.T @ rows,
        }
        counted = np.c_[rows, np.ones(len(rows))]
        totals = summed(zip(scene.labels * len(views), counted, strict=True))
    weights = scene.weights
    parts = {(owner, name): weights[owner] * x for owner in weights for name, x in own.items()}
    times = max(sum(weights.values()), 1)  # Its classes keep it when another is forgotten.
    parts |= {(label, TOTALS): times * x for label, x in totals.items()}
    return Scenes({}, {part: (sign * x).astype(np.float32) for part, x in parts.items()})
