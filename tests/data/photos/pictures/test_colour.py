"""Depths and profiles, on files that are put together here from their specifications."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms
from support import png, tiff

from knowe_jax.data.photos.pictures import colour
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.data.photos.stored import InMemory

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
GREY = PIXELS[..., :1]
# The primaries of Display P3 and of sRGB, as columns of XYZ under D50.
P3 = np.array([[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]])
SRGB = np.array([[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]])


def read(content):
    return np.asarray(open_picture(InMemory(content, "a")), int)


def reread(pixels, form="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), form, **options)
    return read(file.getvalue())


def profile(space, gamma):
    def xyz(values):
        return b"XYZ \0\0\0\0" + np.rint(65536 * np.array(values)).astype(">i4").tobytes()

    curve, white = b"curv" + struct.pack(">4xIH2x", 1, round(256 * gamma)), xyz([0.9642, 1, 0.8249])
    tags = {b"wtpt": white, b"kTRC": curve}
    for name, primary in zip((b"r", b"g", b"b"), P3.T, strict=True):
        tags |= {name + b"XYZ": xyz(primary), name + b"TRC": curve}
    start = 132 + 12 * len(tags)
    table = b"".join(
        x + struct.pack(">II", start + 20 * i, len(tags[x])) for i, x in enumerate(tags)
    )
    header = struct.pack(">I4xI", start + 20 * len(tags), 0x02100000) + b"mntr" + space + b"XYZ "
    header = ((header + bytes(12) + b"acsp").ljust(68, b"\0") + white[8:]).ljust(128, b"\0")
    body = b"".join(tag.ljust(20, b"\0") for tag in tags.values())
    return header + struct.pack(">I", len(tags)) + table + body


def srgb_of(linear):
    linear = linear.clip(0, 1)
    return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("write", [png, tiff, lambda x: tiff(x, deflated=True)])
def test_any_depth_in_a_16_bit_file_keeps_its_shades(bits, write):
    for pixels in (GREY, PIXELS):
        values = pixels.astype(np.uint16) << (bits - 8)
        assert (read(write(values)) == pixels).all()


@pytest.mark.parametrize("opaque", [4095, 65535])
def test_12_bits_with_alpha(opaque):
    for pixels in (GREY, PIXELS):
        values = np.dstack([16 * pixels.astype(int), np.where(GREY > 99, opaque, 0)])
        assert (read(png(values)) == np.where(GREY > 99, pixels, 255)).all()


def test_a_photo_that_is_known_to_be_dark_stays_dark():
    for pixels in (GREY // 20, PIXELS // 20):
        assert (read(png(pixels * np.uint16(257))) == pixels).all()
    dark = 16 * GREY[..., 0].astype(np.uint16)
    assert reread(dark, icc_profile=profile(b"GRAY", 2.2)).max() < 16


def test_a_profile_that_would_leave_nothing_is_ignored():
    dark = GREY[..., 0] // 4
    assert (reread(dark, icc_profile=profile(b"GRAY", 40)) == dark[..., None]).all()


@pytest.mark.parametrize("form", ["PNG", "TIFF", "WEBP"])
def test_a_wide_profile_is_converted(form):
    expected = srgb_of((PIXELS / 255) ** 2.2 @ (np.linalg.inv(SRGB) @ P3).T)
    assert np.abs(PIXELS - expected).mean() > 5
    for pixels in (PIXELS, np.dstack([PIXELS, np.full_like(GREY, 255)])):
        seen = reread(pixels, form, icc_profile=profile(b"RGB ", 2.2), lossless=True)
        assert np.abs(seen - expected).mean() < 0.5


def test_a_grey_profile_is_converted():
    seen = reread(GREY[..., 0], icc_profile=profile(b"GRAY", 1))
    assert np.abs(seen - srgb_of(GREY / 255)).max() < 1


def test_a_profile_that_is_srgb_or_broken_or_for_another_mode_changes_nothing():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for content in (srgb, srgb[:140], b"junk", profile(b"GRAY", 1)):
        np.testing.assert_array_equal(reread(PIXELS, icc_profile=content), PIXELS)


def test_a_large_picture_is_converted_in_strips_and_shrunk(monkeypatch):
    for name, pixels in {"MOST_CONVERTED": 500, "_SHRUNK": 200, "_STRIP": 330}.items():
        monkeypatch.setattr(colour, name, pixels)
    alpha = GREY[::-1]
    over_white = PIXELS * (alpha / 255) + 255 - alpha
    expected = over_white.reshape(12, 2, 16, 2, 3).mean((1, 3))
    assert np.abs(reread(np.dstack([PIXELS, alpha])) - expected).max() <= 1
    np.testing.assert_array_equal(reread(PIXELS), PIXELS)
