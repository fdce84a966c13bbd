from dataclasses import replace

import numpy as np
import pytest
from support import read_results

from knowe_jax.config.schema import Config
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Pixels
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.embed import embed
from knowe_jax.encoders.pair import load_encoder
from knowe_jax.experiments.features import Features
from knowe_jax.experiments.sessions.augmented import with_augmented
from knowe_jax.experiments.sessions.episodes import with_base_classes

IMAGES = np.random.default_rng(0).integers(0, 256, (8, 16, 16, 3), np.uint8)


@pytest.fixture(scope="module")
def source(tiny_encoder):
    split = Split(Pixels(IMAGES), np.arange(8))
    dataset = Dataset.flat("abcdefgh", split, split)
    return Features(dataset, dataset, load_encoder(tiny_encoder / "encoder.safetensors"))


def test_each_support_image_is_shifted_over_black_and_may_be_mirrored(source):
    config = Config().updated({"sessions.augment_support": True, "sessions.padding": 1})
    padded = np.pad(IMAGES, [(0, 0), (1, 1), (1, 1), (0, 0)])
    shifts = [padded[:, i : i + 16, j : j + 16] for i in range(3) for j in range(3)]
    views = np.concatenate([*shifts, *(x[:, :, ::-1] for x in shifts)])
    possible = embed(source.encoder, views, open_picture).reshape(18, 8, -1)
    errors = np.abs(possible - with_augmented(source, config).support.inputs.rows).max(2)
    assert errors.min(0).max() < 1e-4
    assert len(set(errors.argmin(0) % 9)) > 2 and len(set(errors.argmin(0) // 9)) == 2


def test_base_passes_see_no_new_class(source):
    images = with_base_classes(source.images, 5)
    config = Config().updated({"sessions.base_passes": 2})
    found = with_augmented(replace(source, images=images), config)
    assert np.bincount(found.base.labels).tolist() == [2] * 5


def test_base_passes_use_batch_statistics_and_leave_new_ones(source):
    found = with_augmented(source, Config().updated({"sessions.base_passes": 3}))
    assert np.bincount(found.base.labels).tolist() == [3] * 8
    # The network ends in a BatchNorm, which in training mode standardises each batch.
    np.testing.assert_allclose(found.base.inputs.rows.reshape(3, 8, -1).mean(1), 0, atol=1e-3)
    before, after = (embed(x.encoder, IMAGES, open_picture) for x in (source, found))
    np.testing.assert_array_equal(found.dataset.test.inputs.rows, after)
    assert np.abs(before - after).max() > 0.01
    restored = replace(
        found.encoder,
        weights=source.encoder.variables | {"params": found.encoder.variables["params"]},
    )
    np.testing.assert_array_equal(embed(restored, IMAGES, open_picture), before)


def test_each_setting_reaches_its_own_sessions(knowe, tiny_encoder, tmp_path):
    def sessions(**changes):
        small = {"data__train_per_class": 8, "data__test_per_class": 50, "sessions__limit": 1}
        arguments = ("run", "--out=out", "--methods=knowe", "--seeds=0")
        outcome = knowe(*arguments, encoder__name=tiny_encoder, **small, **changes)
        assert outcome.status == 0, outcome.err
        return read_results(tmp_path / "out")["runs"][0]["sessions"]

    plain, cropped = sessions(), sessions(sessions__augment_support="true")
    assert cropped[0] == plain[0] and cropped[1] != plain[1]
    assert sessions(sessions__base_passes=2)[0] != plain[0]


def test_embeddings_cannot_be_augmented(run_embeddings):
    run_embeddings(sessions__base_passes=1).refused("need images")
