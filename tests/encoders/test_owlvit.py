"""`owlvit.npz` holds what `transformers` gives, from `make_owlvit_references.py`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import owlvit_support as tiny
import pytest
from PIL import Image
from support import REFERENCE, flip_a_bit

from knowe_jax.encoders.owlvit import network
from knowe_jax.errors import DamagedError

EXPECTED = dict(np.load(Path(__file__).with_name("owlvit.npz")))
PICTURE = Image.fromarray(np.load(REFERENCE / "encoders.npz")["picture"])


@pytest.fixture
def detector(tmp_path):
    return tiny.tiny_owlvit(tmp_path)


def test_boxes_texts_and_their_fits_are_those_of_transformers(detector):
    texts, seen = EXPECTED["texts"].tolist(), detector.look(detector.prepare(PICTURE))
    np.testing.assert_array_equal(detector.tokens(texts), EXPECTED["tokens"])
    np.testing.assert_allclose(vectors := detector.read(texts), EXPECTED["vectors"], atol=1e-5)
    centres, halves = EXPECTED["boxes"][:, :2], EXPECTED["boxes"][:, 2:] / 2
    np.testing.assert_allclose(seen.boxes, np.c_[centres - halves, centres + halves], atol=1e-4)
    logits = (seen.vectors @ vectors.T + seen.shifts[:, None]) * seen.scales[:, None]
    np.testing.assert_allclose(logits, EXPECTED["logits"], atol=1e-4)


@pytest.mark.parametrize("depth", range(1, tiny.LAYERS + 1))
def test_each_layer_is_that_of_transformers(detector, monkeypatch, depth):
    found, blocks = [], network.blocks

    def noting(owner, tower, x):
        found.append(blocks(owner, replace(tower, num_hidden_layers=depth), x))
        return found[-1]

    monkeypatch.setattr(network, "blocks", noting)
    images = detector._preprocessing.normalise(detector.prepare(PICTURE)[None])
    detector.image_tower.apply(detector.variables, images)
    np.testing.assert_allclose(found[0][-1][0], EXPECTED[f"layers.{depth - 1}"], atol=2e-4)


def test_damaged_weights_are_refused(detector, tmp_path):
    flip_a_bit(tmp_path / "model.safetensors")
    with pytest.raises(DamagedError):
        detector.read(["a photo"])
