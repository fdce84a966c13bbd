"""One range for many deep pictures."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image, ImageOps
from scipy.stats import spearmanr
from support import frame, png, tiff

from knowe_jax import UnreadablePhoto
from knowe_jax.classifier.embedding.digests import of_pixels
from knowe_jax.data.photos.pictures import samples
from knowe_jax.data.photos.pictures.decoding import decoded, deep_extents, open_picture
from knowe_jax.data.photos.pictures.ranges import Range, range_for
from knowe_jax.data.photos.stored import InMemory

TWELVE, SIXTEEN = Range(0, 4095), Range(0, 65535)
DARK, BRIGHT = frame(0, 10, 250), frame(1, 400, 3600)


def file(content):
    return InMemory(content, "a")


def colour(grey):
    return np.dstack([grey, grey[::-1], grey[:, ::-1]])


def seen(picture, scale=None):
    return np.asarray(open_picture(picture, scale), int)


def decided(*pictures):
    return range_for(deep_extents(pictures))


GREY_FORMS = [
    lambda x: file(png(x)),
    lambda x: file(png(np.dstack([x] * 3))),
    lambda x: file(png(np.dstack([x, np.full_like(x, 65535)]))),
    *(lambda x, kind=kind: file(tiff(x, kind=kind)) for kind in ("<i2", "<u4", "<i4", "<f4")),
    *(lambda x, kind=kind: x.astype(kind) for kind in ("u2", "i2", "i8", "f4")),
    Image.fromarray,
]
COLOUR_FORMS = [
    lambda x: file(png(x)),
    lambda x: file(tiff(x)),
    lambda x: file(tiff(x, deflated=True)),
    lambda x: file(tiff(x, planar=True)),
    lambda x: Image.open(io.BytesIO(png(x))),
    lambda x: x.transpose(2, 0, 1),
]


@pytest.mark.parametrize(
    ("form", "shape"), [(x, np.asarray) for x in GREY_FORMS] + [(x, colour) for x in COLOUR_FORMS]
)
def test_dark_and_bright_frames_keep_their_brightness_and_identity_in_any_form(form, shape):
    frames = [shape(frame(0, 5, 1000)), shape(BRIGHT)]
    pictures = [*map(form, frames)]
    assert decided(*pictures) == TWELVE and decided(pictures[0]) == Range(0, 1023)
    for picture, values in zip(pictures, frames, strict=True):
        assert (seen(picture, TWELVE) == np.atleast_3d(values >> 4)).all()
        assert of_pixels(decoded(picture, TWELVE)) == of_pixels(decoded(values, TWELVE))


def test_frames_that_round_to_the_same_shades_are_different_photos():
    one, other = (decoded(x, TWELVE) for x in (BRIGHT, BRIGHT ^ 1))
    assert one.image == other.image and of_pixels(one) != of_pixels(other)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_deep_photo_is_the_same_once_its_rotation_is_applied(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(BRIGHT).save(content := io.BytesIO(), "PNG", exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(content)))
    turned = decoded(file(content.getvalue()), TWELVE)
    assert of_pixels(turned) == of_pixels(decoded(upright, TWELVE))


@pytest.mark.parametrize("factor", [np.uint16(257), np.uint16(256), np.float32(1 / 255)])
def test_a_widened_photo_is_the_8_bit_one(factor):
    photo = colour(DARK).astype(np.uint8) // 9
    assert decided(photo * factor) is None
    assert of_pixels(decoded(photo * factor, TWELVE)) == of_pixels(decoded(photo, None))


@pytest.mark.parametrize(
    ("offset", "factor", "kind"),
    [
        (30000, 1, "<u2"),
        (-500, 1, "<i2"),
        (2**31 - 50, 1, "<u4"),
        (-(10**9), 1, "<i4"),
        (0, 1e-9, "<f4"),
        (-7, 0.01, "<f4"),
        (1e6, 1, "<f4"),
    ],
)
def test_a_narrow_band_fills_the_middle_of_a_range(offset, factor, kind):
    steps = frame(0, 0, 100).astype(float)
    picture = file(tiff(offset + factor * steps, kind=kind))
    expected = 64 + steps * 1.28 if offset else steps * 256 / 150
    for scale in (decided(picture), None):
        assert np.abs(seen(picture, scale)[..., 0] + 0.5 - expected).max() < 0.51


def test_floats_of_little_contrast_look_as_their_file_would():
    values = 0.5 + frame(0, 0, 100) / 999
    assert np.abs(seen(values)[..., 0] - 255 * values).max() < 1


@pytest.mark.parametrize("level", [0, 30000, 65400])
def test_a_faint_picture_keeps_its_content_and_its_brightness(level):
    values = frame(0, level, level + 100)
    shades = seen(values, SIXTEEN)[..., 0]
    assert np.ptp(shades) >= 8 and abs(shades.mean() - level / 256) < 6
    assert np.corrcoef(shades.ravel(), values.ravel())[0, 1] > 0.98
    assert np.ptp(seen(frame(0, 0, 3000), SIXTEEN)) > np.ptp(shades)


@pytest.mark.parametrize(
    ("values", "scale", "message"),
    [
        (BRIGHT, Range(0, 1), "from 400 to 3600, and the model's range is 0 to 1. Scale it"),
        (BRIGHT / 4095, TWELVE, "range is 0 to 4095. Scale it"),
    ],
)
def test_a_picture_in_another_unit_is_refused(values, scale, message):
    with pytest.raises(UnreadablePhoto, match=message):
        open_picture(values, scale)


@pytest.mark.parametrize("seed", range(5))
def test_a_picture_beyond_the_range_keeps_its_content_and_is_the_brighter_one(seed):
    values, scale = frame(seed, 20, 1000), Range(0, 1023)
    ladder = [
        seen(x, scale)[..., 0].astype(int) for x in (values, 2 * values, 8 * values, 64 * values)
    ]
    for darker, brighter in itertools.pairwise(ladder):
        assert (brighter >= darker).all() and brighter.mean() > darker.mean() + 10
        assert np.ptp(brighter) > 150 and spearmanr(brighter.ravel(), values.ravel())[0] > 0.999
    just_over = np.where(values == 1000, 1030, values)
    assert np.abs(seen(just_over, scale)[..., 0] - ladder[0])[values < 1000].max() <= 2


def test_a_compressed_picture_follows_the_manuals_formula():
    values = np.array([[0, 128, 2048, 8192]], np.uint16).repeat(4, 0)
    assert seen(values, Range(0, 1024))[0, :, 0].tolist() == pytest.approx([0, 32, 128, 255], abs=1)
    below = np.array([[0, 100, 200, 250]], np.uint16).repeat(4, 0)
    assert seen(below, Range(200, 400))[0, :, 0].tolist() == pytest.approx([0, 64, 128, 160], abs=1)


def test_hot_pixels_decide_nothing_but_a_small_bright_cell_does(monkeypatch):
    monkeypatch.setattr(samples, "_STRIP", 5000)
    values = np.tile(BRIGHT, (8, 8))
    values[::50, 7] = 65535
    assert decided(values) == TWELVE
    np.testing.assert_array_equal(seen(values, TWELVE)[..., 0], (values >> 4).clip(0, 255))
    values[:5, :5] = 60000
    assert decided(values) == SIXTEEN
    speck = np.zeros_like(values)
    speck[3, 3] = 3000
    assert decided(speck) == TWELVE


def test_what_is_transparent_decides_nothing():
    values = np.where(DARK > 99, BRIGHT, 65535).astype(np.uint16)
    Image.fromarray(values).save(content := io.BytesIO(), "PNG", transparency=65535)
    assert (seen(file(content.getvalue()))[..., 0] == np.where(DARK > 99, BRIGHT >> 4, 255)).all()
