"""The boxes of format 4, which did not know their classes, and were all in the common sums."""

import numpy as np

from knowe_jax.classifier.state.ledger import Ledger, places_in
from knowe_jax.classifier.state.scenes import NO_ZOOM
from knowe_jax.storage.arrays import Arrays


def with_classes(objects: Arrays, ledger: Ledger) -> Arrays:
    """Add the arrays of format 5. A box's class is that of its crop, or −1 if that has gone."""
    if "columns" in objects:
        return objects
    return objects | {
        "columns": np.append(ledger.columns, -1)[places_in(ledger.photos, objects["crops"])],
        "class_weights": np.zeros(len(objects["crops"])),
        "zooms": np.full(len(objects["crops"]), NO_ZOOM),
    }
