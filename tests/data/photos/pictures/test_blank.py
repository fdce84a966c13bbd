"""A picture that has content keeps it, or is refused."""

import io

import numpy as np
import pytest
from PIL import Image
from support import frame, picture, tiff

from knowe_jax import UnreadablePhoto
from knowe_jax.data.photos.pictures import colour, frames
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.data.photos.stored import InMemory

PHOTO = np.asarray(picture(0, size=(32, 24)))
SHAPE = frame(0, 0, 1).astype(np.uint8)
WHITE = np.full_like(PHOTO, 255)


def read(content):
    return np.asarray(open_picture(InMemory(content, "a")))


def written(first, form="PNG", *others, **options):
    options |= {"save_all": True, "append_images": others} if others else {}
    first.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(("ink", "paper"), [(255, 0), (252, 0), (0, 255), (200, 255)])
def test_a_drawing_that_is_all_in_its_alpha_shows(ink, paper, is_large, monkeypatch):
    monkeypatch.setattr(colour, "MOST_CONVERTED", 1 if is_large else 10**6)
    expected = np.dstack([np.where(SHAPE, ink, paper)] * 3)
    for channels in (1, 3):
        pixels = np.dstack([np.full_like(SHAPE, ink)] * channels + [255 * SHAPE])
        np.testing.assert_array_equal(read(written(Image.fromarray(pixels))), expected)
        np.testing.assert_array_equal(open_picture(pixels * np.uint16(257)), expected)


@pytest.mark.parametrize("form", ["PNG", "GIF"])
def test_a_white_drawing_in_a_palette_shows(form):
    image = Image.fromarray(SHAPE)
    image.putpalette([254, 255, 255, 255, 255, 255])
    np.testing.assert_array_equal(read(written(image, form, transparency=0))[..., 1], 255 * SHAPE)


@pytest.mark.parametrize("alpha", [0, 1])
def test_an_alpha_that_hides_everything_is_ignored(alpha):
    pixels = np.dstack([PHOTO, np.full_like(SHAPE, alpha)])
    np.testing.assert_array_equal(read(written(Image.fromarray(pixels))), PHOTO)
    np.testing.assert_array_equal(open_picture(pixels * np.array([16, 16, 16, 1])), PHOTO)


def test_nan_is_black_or_else_shows_or_is_refused():
    values = frame(1, 0, 4000)
    holed = read(tiff(np.where(SHAPE, np.nan, values), kind="<f4"))
    np.testing.assert_array_equal(holed[..., 0], np.where(SHAPE, 0, values >> 4))
    mask = read(tiff(np.where(SHAPE, np.nan, 0), kind="<f4"))
    np.testing.assert_array_equal(mask[..., 0], 255 * SHAPE)
    with pytest.raises(UnreadablePhoto, match="NaN"):
        read(tiff(SHAPE * np.nan, kind="<f4"))


@pytest.mark.parametrize("form", ["GIF", "PNG", "TIFF", "WEBP"])
def test_the_first_frame_with_content_counts(form):
    drawing = WHITE * SHAPE[..., None]
    images = [Image.fromarray(x) for x in (WHITE, 0 * WHITE, drawing, ~drawing)]
    content = written(images[0], form, *images[1:], lossless=True)
    np.testing.assert_array_equal(read(content), drawing)
    np.testing.assert_array_equal(read(written(images[0], form, images[1], lossless=True)), WHITE)
    with pytest.raises(UnreadablePhoto, match="first frame is blank"):
        open_picture(image := Image.open(io.BytesIO(content)))
    image.seek(2)
    np.testing.assert_array_equal(open_picture(image.copy()), drawing)


def test_a_deep_stack_that_starts_blank(monkeypatch):
    values = frame(0, 0, 4000)
    blank, full, larger = map(Image.fromarray, (0 * values, values, np.tile(values, 2)))
    np.testing.assert_array_equal(read(written(blank, "TIFF", full))[..., 0], values >> 4)
    monkeypatch.setattr(frames, "_MOST_FRAMES", 2)
    for later in ([larger], [blank, blank, full]):
        with pytest.raises(UnreadablePhoto, match="first frames are blank"):
            read(written(blank, "TIFF", *later))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: tiff(x, deflated=True, planar=True),
        lambda x: b"P6 32 24 65535 " + x.astype(">u2").tobytes(),
        lambda x: (
            np.array([474, 2, 3, 32, 24, 3], ">u2").tobytes().ljust(512, b"\0")
            + x[::-1].transpose(2, 0, 1).astype(">u2").tobytes()
        ),
    ],
)
def test_colour_whose_low_bytes_cannot_be_read_is_refused_if_the_rest_is_blank(write):
    np.testing.assert_array_equal(read(write(PHOTO * np.uint16(257))), PHOTO)
    with pytest.raises(UnreadablePhoto, match="upper 8 of its 16 bits"):
        read(write(PHOTO))
