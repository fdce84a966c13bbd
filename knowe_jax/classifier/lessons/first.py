"""The encoder of a new model, which its first lesson helps to decide."""

import os
from dataclasses import replace
from typing import cast

import numpy as np

from knowe_jax.classifier.embedding.embedder import Embedder
from knowe_jax.classifier.lessons.plan import Plan
from knowe_jax.classifier.sample import Embedding
from knowe_jax.encoders.pretrained import open_encoder
from knowe_jax.encoders.view import View
from knowe_jax.report.results import encoder_folder_of_run


def embedder_for(
    plan: Plan,
    encoder: str | os.PathLike[str] | None,
    image_size: int | None,
    mirror: bool,
    texture: bool,
) -> Embedder:
    """Without an `encoder`, the plan's samples are embeddings."""
    of_photos = all(x.has_pixels for x in plan.samples[:1])
    vector = np.zeros(0) if of_photos else cast(Embedding, plan.samples[0].content).vector
    if encoder is None:
        return Embedder(None, len(vector))
    opened = open_encoder(name := os.fspath(encoder), encoder_folder_of_run)
    if not of_photos:  # Those with a texture are from `Classifier.embed`, and no longer than 1.
        of_photos = texture = len(vector) == 2 * opened.dim and float(vector @ vector) < 1.01
    view = replace(View.of_model(name, image_size, mirror, of_photos), texture=texture)
    return Embedder(opened := opened.with_view(view), opened.dim)
