import jax.numpy as jnp
import numpy as np
import pytest

from knowe_jax import InputError
from knowe_jax.data.photos.pictures.arrays import pictures_in
from knowe_jax.data.photos.pictures.decoding import open_picture

GREYS = np.random.default_rng(0).integers(0, 200, (5, 30, 40), np.uint8)
BATCH = GREYS[..., None] + np.array([50, 20, 0], np.uint8)
ONE = BATCH[0]


def seen(array):
    return np.array([open_picture(x) for x in pictures_in(np.asarray(array))])


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize(
    "typed",
    [
        lambda x: x,
        lambda x: x.astype(int),
        lambda x: x.astype(np.uint16),
        lambda x: x.astype(np.uint16) << 2,
        lambda x: x.astype(np.int16) << 4,
        lambda x: x * np.uint16(257),
        lambda x: x / 255,
        lambda x: (x / 255).astype(np.float16),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(jnp.bfloat16),
    ],
)
def test_every_layout_and_range_gives_the_same_pictures(typed, channels_first):
    given = typed(np.moveaxis(BATCH, -1, 1) if channels_first else BATCH)
    np.testing.assert_array_equal(seen(given), BATCH)
    np.testing.assert_array_equal(seen(given[0]), [ONE])
    np.testing.assert_array_equal(open_picture(given[0]), ONE)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_a_stack_of_grey_pictures_is_a_batch(count, caplog):
    greys = GREYS[:count]
    for given in (greys[:, None], greys[..., None], greys):
        assert not caplog.text
        np.testing.assert_array_equal(seen(given), np.stack([greys] * 3, -1))
    assert ("array[None]" in caplog.text) == (count in (3, 4))


def test_the_remedy_for_planes_that_differ_gives_one_colour_picture():
    np.testing.assert_array_equal(seen(GREYS[:3][None]), [np.dstack(GREYS[:3])])


def test_alpha_and_masks():
    mask = GREYS[0] > 99
    np.testing.assert_array_equal(seen(mask)[0, ..., 0], 255 * mask)
    grey = np.dstack([GREYS[0], 255 * mask])
    np.testing.assert_array_equal(seen(grey)[0, ..., 0], np.where(mask, GREYS[0], 255))
    colour = np.dstack([ONE, 255 * mask]).transpose(2, 0, 1)
    np.testing.assert_array_equal(seen(colour), [np.where(mask[..., None], ONE, 255)])


@pytest.mark.parametrize("scale", [np.float32(1), np.uint16(16)])
def test_a_dark_picture_stays_dark_in_its_batch(scale):
    batch = np.stack([ONE, ONE // 12])
    np.testing.assert_array_equal(seen(batch * scale), batch)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((ONE / 255 - 0.45) / 0.225, "normalised"),
        ((ONE / 1000 + 0.7 - 0.45) / 0.225, "normalised"),  # So bright that none is negative.
        (ONE / 127.5 - 1, "normalised"),
        (ONE * np.nan, "NaN"),
        (ONE - np.float32(120), "normalised"),
        (ONE * 1j, "real numbers"),
        (np.zeros((64, 64, 6)), "6 channels or many thin"),
        (np.zeros((2, 8, 8, 8)), r"not \[2, 8, 8, 8\]"),
        (BATCH[None], r"not \[1, 5, 30, 40, 3\]"),
        (BATCH[:0], r"not \[0, 30, 40, 3\]"),
    ],
)
def test_what_is_no_picture_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        pictures_in(given)
