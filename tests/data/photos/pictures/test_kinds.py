import io
import struct

import numpy as np
import pytest
from PIL import Image
from support import picture

from knowe_jax import UnreadablePhoto
from knowe_jax.data.photos.pictures.decoding import (
    find_unreadable,
    has_photo_content,
    open_picture,
)
from knowe_jax.data.photos.pictures.kinds import is_picture_name
from knowe_jax.data.photos.stored import InMemory

ORIGINAL = picture(0, (200, 90, 30))


def encoded(form, image=ORIGINAL, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


@pytest.mark.parametrize("suffix", [".jp2", ".ppm", ".tga", ".pcx", ".qoi", ".sgi", ".dds", ".dib"])
def test_rarer_formats_are_found_and_read(tmp_path, suffix):
    ORIGINAL.save(path := tmp_path / f"a{suffix}")
    assert is_picture_name(path.name.upper()) and not find_unreadable([path])
    np.testing.assert_array_equal(open_picture(InMemory(path.read_bytes(), "a")), ORIGINAL)


def test_avif_is_read():
    stored = InMemory(encoded("AVIF", quality=100, subsampling="4:4:4", speed=10), "a")
    assert has_photo_content(stored)
    assert np.abs(np.asarray(open_picture(stored), int) - ORIGINAL).mean() < 2


def test_other_files_are_no_photos():
    assert not any(map(is_picture_name, ["a.pdf", "a.h5", "a.mpg", "a.bin", "a.ico", "jpg"]))
    texts = [
        b"",
        b"P1 is a shelf",
        b"#define a_width 1\n",
        b"BMW,Audi\n",
        b"II*\0",
        b"GRIB\0\0\0\1",
    ]
    for content in (*texts, encoded("ICO"), encoded("EPS"), encoded("PDF")):
        assert not has_photo_content(InMemory(content, "a")), content[:20]


def nikon_like():
    """A preview, and the sensor's data in a directory below it."""
    content = encoded("TIFF", tiffinfo={329: 4000}).ljust(4000, b"\0")
    content = content.replace(struct.pack("<HH", 329, 3), struct.pack("<HH", 330, 4), 1)
    return content[:4000] + struct.pack("<HHHIII", 1, 262, 3, 1, 32803, 0)


@pytest.mark.parametrize(
    "content",
    [
        encoded("TIFF", tiffinfo={254: 1, 50706: b"\1\4\0\0"}),
        nikon_like(),
        b"II*\0\x10\0\0\0CR\2\0" + bytes(99),
        b"\0\0\0\x18ftypcrx " + bytes(99),
        b"FUJIFILMCCD-RAW 0201" + encoded("JPEG"),
    ],
    ids=["dng", "nef", "cr2", "cr3", "raf"],
)
def test_camera_raw_is_refused_whatever_its_name(content):
    stored = InMemory(content, "shot.tif")
    assert has_photo_content(stored) and "camera RAW" in find_unreadable([stored])[0].cause
    with pytest.raises(UnreadablePhoto, match=r"camera RAW.*Export"):
        open_picture(stored)


def test_a_preview_that_the_caller_opened_is_refused():
    with pytest.raises(UnreadablePhoto, match="camera RAW"):
        open_picture(Image.open(io.BytesIO(encoded("TIFF", tiffinfo={50706: b"\1\4\0\0"}))))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.svg", b"<svg/>", "drawing"),
        ("a.eps", encoded("EPS"), "drawing"),
        ("a.jpg", b"\xff\x0a" + bytes(20), "JPEG XL"),
        ("a.ARW", encoded("TIFF"), "camera RAW"),
        ("a.png", b"<html>", "damaged"),
    ],
    ids=["svg", "eps", "jxl", "arw", "html"],
)
def test_what_cannot_be_read_is_named(name, content, cause):
    assert is_picture_name(name) and cause in find_unreadable([InMemory(content, name)])[0].cause


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_and_nothing_else(options):
    whole = encoded("JPEG", picture(0, size=(64, 48)), quality=90, **options)
    for lost in (1, 2):
        stored = InMemory(whole[:-lost], "a")
        assert not find_unreadable([stored])
        np.testing.assert_array_equal(open_picture(stored), Image.open(io.BytesIO(whole)))
    # A cut between two scans or two restart intervals leaves a decoder nothing to stumble on.
    markers = [i for i in range(len(whole) - 2) if whole[i] == 0xFF and whole[i + 1]]
    cuts = [*markers, *range(0, len(whole) - 8, 97), len(whole) - 8]
    stored = [InMemory(whole[:cut], str(cut)) for cut in cuts]
    assert [fault.path for fault in find_unreadable(stored)] == list(map(str, cuts))
    for half in stored:
        with pytest.raises(UnreadablePhoto):
            open_picture(half)
