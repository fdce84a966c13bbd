import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from support import picture

from knowe_jax import UnreadablePhoto
from knowe_jax.data.photos.pictures.decoding import find_unreadable, open_picture, refuse_unreadable

pillow_heif.register_heif_opener()
ORIGINAL = picture(0, (200, 90, 30))
GREY = np.asarray(ORIGINAL.convert("L"))


def reread(tmp_path, image, form, **options):
    image.save(tmp_path / "wrong.JPG", form, **options)
    assert not find_unreadable([tmp_path / "wrong.JPG"])
    return np.asarray(open_picture(tmp_path / "wrong.JPG"), int)


@pytest.mark.parametrize(
    ("form", "mode"),
    [
        ("PNG", "RGB"),
        ("PNG", "RGBA"),
        ("BMP", "RGB"),
        ("TIFF", "RGB"),
        ("TIFF", "CMYK"),
        ("WEBP", "RGB"),
    ],
)
def test_lossless_forms_give_the_same_pixels(tmp_path, form, mode):
    np.testing.assert_array_equal(
        reread(tmp_path, ORIGINAL.convert(mode), form, lossless=True), ORIGINAL
    )


@pytest.mark.parametrize(("form", "mode"), [("JPEG", "RGB"), ("JPEG", "CMYK"), ("HEIF", "RGB")])
def test_lossy_forms_give_nearly_the_same(tmp_path, form, mode):
    pixels = reread(tmp_path, ORIGINAL.convert(mode), form, quality=100, subsampling=0, chroma=444)
    assert np.abs(pixels - ORIGINAL).mean() < 2


@pytest.mark.parametrize("form", ["PNG", "GIF"])
def test_palettes_are_looked_up(tmp_path, form):
    indexed = ORIGINAL.quantize(16)
    expected = np.reshape(indexed.getpalette(), (-1, 3))[np.asarray(indexed)]
    np.testing.assert_array_equal(reread(tmp_path, indexed, form), expected)


@pytest.mark.parametrize(
    ("form", "pixels"),
    [
        ("PNG", GREY),
        ("PNG", GREY * np.uint16(257)),
        ("TIFF", (GREY * np.uint16(257)).astype(">u2")),
        ("TIFF", GREY * np.int32(257)),
        ("TIFF", GREY / np.float32(255)),
    ],
)
def test_grey_of_any_depth_keeps_its_shades(tmp_path, form, pixels):
    np.testing.assert_array_equal(
        reread(tmp_path, Image.fromarray(pixels), form), np.dstack([GREY] * 3)
    )


def test_what_is_transparent_is_white(tmp_path):
    assert (reread(tmp_path, Image.new("RGBA", (4, 4), (9, 200, 9, 0)), "PNG") == 255).all()
    assert (reread(tmp_path, Image.new("P", (4, 4), 0), "PNG", transparency=0) == 255).all()


STORED = {  # How a camera would store the upright picture, by the EXIF standard.
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: lambda x: x.swapaxes(0, 1),
    6: np.rot90,
    7: lambda x: np.rot90(x, 2).swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
def test_every_exif_orientation_is_undone(tmp_path, form):
    for orientation, store in STORED.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        options = {
            "JPEG": {"quality": 100},
            "HEIF": {"quality": 100},
            "WEBP": {"lossless": True},
        }.get(form, {})
        pixels = reread(
            tmp_path, Image.fromarray(store(GREY)), form, exif=exif.tobytes(), **options
        )
        assert np.abs(pixels[..., 0] - GREY).mean() < 2, orientation


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_a_truncated_photo_is_found_by_both_the_check_and_the_decoder(tmp_path, form, kept):
    path = tmp_path / "photo"
    picture(0, size=(200, 200)).save(path, form)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert [fault.path for fault in find_unreadable([path])] == [str(path)]
    with pytest.raises(UnreadablePhoto, match="photo"):
        open_picture(path)


@pytest.mark.parametrize(("side", "refused"), [(14_200, False), (16_000, True), (90_000, True)])
def test_the_pixel_limit_lies_above_phones_and_needs_only_the_header(tmp_path, side, refused):
    path = tmp_path / "huge.png"
    ORIGINAL.save(path)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    causes = [fault.cause for fault in find_unreadable([path])]
    assert causes == ["it has more than 250 million pixels"] * refused


def test_a_long_list_of_missing_photos_is_counted_and_cut_short(tmp_path):
    faults = find_unreadable([tmp_path / f"{number}.jpg" for number in range(250)])
    lines = str(refuse_unreadable(faults, "")).splitlines()
    assert "250 photos" in lines[0] and lines[-1] == "  and 150 more" and len(lines) == 102
