"""Which files are pictures, by name and by content, and why some kinds cannot be read."""

import contextlib
import functools
import os
import re
import struct
from typing import IO

from PIL import Image, TiffImagePlugin

CAMERA_RAW = "it is camera RAW, of which only a small preview can be read. Export it as JPEG"
_DRAWING = "it is a drawing, not pixels. Export it as PNG"
_JPEG_XL = "it is JPEG XL, which Pillow does not read. Convert it to JPEG or PNG"
_OTHER = "Pillow does not read its format. Convert it to JPEG or PNG"
_UNKNOWN = "it is damaged, or not a picture. Copy it again, or convert it to JPEG or PNG"

_READ = """
    .jpg .jpeg .jpe .jfif .jif .pjpeg .pjp .mpo .png .apng .webp .tif .tiff .bmp .dib .gif .avif
    .avifs .heic .heics .heif .heifs .hif .jp2 .j2k .j2c .jpc .jpf .jpx .pbm .pgm .ppm .pnm .pfm
    .tga .pcx .dcx .psd .qoi .sgi .ras .dds .fits .xbm .xpm
"""
_RAW = """
    .3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .gpr .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef
    .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f
"""
_REFUSED = {
    ".jxl": _JPEG_XL,
    **dict.fromkeys(_RAW.split(), CAMERA_RAW),
    **dict.fromkeys((".svg", ".svgz", ".eps", ".wmf", ".emf"), _DRAWING),
    **dict.fromkeys((".exr", ".hdr", ".jxr", ".wdp", ".bpg", ".xcf", ".psb"), _OTHER),
    **dict.fromkeys((".dcm", ".dicom", ".pam"), _OTHER),
}
_SUFFIXES = {*_READ.split(), *_REFUSED}
_SIGNATURES = {
    # Canon's three, Fujifilm, Olympus, Panasonic, Phase One, Sigma and Minolta.
    rb"II\*\0.{4}CR\x02|.{4}ftypcrx |II.{4}HEAPCCDR|FUJIFILMCCD-RAW|(IIR[OS]|MMOR)[\0\x08]|IIU\0"
    rb"|II\*\0.{4}IIII|FOVb|\0MRM": CAMERA_RAW,
    rb"\xff\x0a|\0\0\0\x0cJXL ": _JPEG_XL,
    # OpenEXR, Radiance, JPEG XR, GIMP and DICOM.
    rb"v/1\x01|#\?RADIANCE|II\xbc\x01|gimp xcf |.{128}DICM": _OTHER,
}
_HEIC = rb".{4}ftyp(.{4}){0,8}he[iv][cmsx]"  # As its main brand, or a compatible one.
# EPS runs Ghostscript, IPTC may hold an EPS, and Pillow only identifies the others.
_NOT_DECODED = {"EPS", "IPTC", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}
# The others are icons and textures, or have so weak a signature that other files pass for them.
KNOWN_BY_CONTENT = {
    *("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"),
    *("JPEG2000", "PPM", "PSD", "QOI", "DDS", "FITS", "SUN", "SGI"),
}
_SUBFILE_TYPE, _COMPRESSION, _PHOTOMETRIC, _SUB_DIRECTORIES, _DNG = 254, 259, 262, 330, 50706
_SENSOR_DATA = (32803, 34892)  # A colour filter array, and linear RAW.
_MAKERS_COMPRESSIONS = (32767, 32769, 32770, 34713, 65000, 65535)


def is_picture_name(name: str) -> bool:
    """Kinds that cannot be read count too, so that they are reported and not lost."""
    return _suffix(name) in _SUFFIXES


def is_raw_name(name: str) -> bool:
    return _REFUSED.get(_suffix(name)) == CAMERA_RAW


@functools.cache
def readable_formats() -> tuple[str, ...]:
    """Return Pillow's names for them, those with the surest signatures first."""
    with contextlib.suppress(ModuleNotFoundError):  # The light install does without it.
        import pillow_heif

        pillow_heif.register_heif_opener(thumbnails=False, depth_images=False)
    Image.init()
    names = Image.OPEN.keys() - _NOT_DECODED
    # An uncompressed TGA begins as a cursor does.
    return tuple(sorted(names, key=lambda x: (x not in KNOWN_BY_CONTENT, x == "CUR", x)))


def refused_content(file: IO[bytes], name: str) -> str | None:
    """Return the cause, if the content is of a kind of picture that cannot be read."""
    start = file.read(132)
    file.seek(0)
    if re.match(_HEIC, start, re.DOTALL) and "HEIF" not in readable_formats():
        return "it is HEIC. Convert it to JPEG, or run: pip install pillow-heif"
    if start.startswith((b"II*\0", b"MM\0*")):
        if _REFUSED.get(_suffix(name)) == CAMERA_RAW or _is_raw_tiff(file, start[:8]):
            return CAMERA_RAW
        start = start[:16]  # Slide scanners write files that are both TIFF and DICOM.
    return next((why for x, why in _SIGNATURES.items() if re.match(x, start, re.DOTALL)), None)


def why_unidentified(name: str) -> str:
    return _REFUSED.get(_suffix(name), _UNKNOWN)


def describes_raw(tags: TiffImagePlugin.ImageFileDirectory_v2) -> bool:
    """Most RAW files are TIFFs whose first picture is a preview, with the sensor's data below."""
    return (
        _DNG in tags
        or tags.get(_PHOTOMETRIC) in _SENSOR_DATA
        or tags.get(_COMPRESSION) in _MAKERS_COMPRESSIONS
        or (tags.get(_SUBFILE_TYPE) == 1 and _SUB_DIRECTORIES in tags)
    )


def _is_raw_tiff(file: IO[bytes], header: bytes) -> bool:
    tags = TiffImagePlugin.ImageFileDirectory_v2(header)

    def is_raw_at(offset: int) -> bool:
        file.seek(offset)
        tags.load(file)
        return describes_raw(tags)

    found = False
    with contextlib.suppress(ValueError, TypeError, struct.error):  # The decoder will say why.
        found = is_raw_at(tags.next or 0)
        below = tags.get(_SUB_DIRECTORIES, ())
        found = found or any(map(is_raw_at, below[:8] if isinstance(below, tuple) else [below]))
    file.seek(0)
    return found


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (a `Path` for every file is slow)
