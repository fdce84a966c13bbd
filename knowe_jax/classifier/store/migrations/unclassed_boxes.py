"""The boxes of format 4, which knew neither their classes nor those classes' shares of the sums."""

import numpy as np

from knowe_jax.classifier.state.ledger import Ledger, places_in
from knowe_jax.classifier.state.scenes import Scenes
from knowe_jax.storage.arrays import Arrays
from knowe_jax.taxonomy import Label


def with_classes(objects: Arrays, ledger: Ledger) -> Arrays:
    """Add the arrays of format 5. A box's class is that of its crop, or −1 if that has gone."""
    if "columns" in objects:
        return objects
    count = len(objects["crops"])
    return objects | {
        "columns": np.append(ledger.columns, -1)[places_in(ledger.photos, objects["crops"])],
        "share_weights": np.zeros(count),
        "tiles": np.full(count, -1),
        "shares": objects["sums"][:0],
        "share_columns": np.zeros(0, int),
    }


def still_found(before: Scenes, after: Scenes) -> list[Label]:
    """Return the forgotten classes whose objects stay in the sums, since no share holds them."""
    older = (scene for scene in before.photos.values() if scene.share_weight < scene.weight)
    labels = {label for scene in older for label in scene.labels if label}
    return sorted(labels - after.labels) if after.photos else []
