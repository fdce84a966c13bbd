"""The texture of a middle layer, beside an encoder's output."""

import numpy as np
import pytest
from owlvit_support import scene
from scipy.stats import zscore
from support import COLOURS

from knowe_jax import Classifier, InputError
from knowe_jax.encoders.layers.texture import with_texture

PHOTOS = [scene([((20, 20, 150, 120), x)], seed=i) for i, x in enumerate(COLOURS.values())]


def test_it_is_the_spread_of_each_channel_of_the_normalised_tokens():
    random = np.random.default_rng(0)
    output, tokens = random.normal(size=(2, 8)), random.normal(1, 3, (2, 30, 8))
    wanted = np.c_[
        output / np.linalg.norm(output, axis=1)[:, None], zscore(zscore(tokens, 2).std(1), 1) / 2
    ]
    np.testing.assert_allclose(with_texture(output, tokens), wanted / 3**0.5, atol=1e-5)


def test_names_use_the_output_alone(tiny_siglip):
    one, other = (
        Classifier.new(names=[*COLOURS], encoder=tiny_siglip, texture=x) for x in (True, False)
    )
    assert one.embed(PHOTOS).shape[1] == 2 * other.embed(PHOTOS).shape[1]
    for ours, theirs in zip(one.predict(PHOTOS), other.predict(PHOTOS), strict=True):
        assert ours.lineage == theirs.lineage
        assert ours.confidence == pytest.approx(theirs.confidence, abs=1e-3)
    with pytest.raises(InputError, match="texture=False"):
        one.predict(other.embed(PHOTOS))
    with pytest.raises(InputError, match="--no-texture"):
        other.pooled(one)


@pytest.mark.parametrize("texture", [True, False])
def test_it_is_stored_and_embeddings_decide_it_by_their_width(tiny_siglip, texture, tmp_path):
    model = Classifier.new(PHOTOS, [*COLOURS], encoder=tiny_siglip, texture=texture)
    assert ("with texture" in model.encoder) == texture
    model.save(tmp_path / "m")
    again = Classifier.new(model.embed(PHOTOS), [*COLOURS], encoder=tiny_siglip)
    assert Classifier.load(tmp_path / "m").encoder == again.encoder == model.encoder
    assert [x.lineage for x in again.predict(PHOTOS)] == [tuple(x.split("/")) for x in COLOURS]
