"""Files that are given in place of a list or a table, and what to do about each."""

import re
from pathlib import Path

from knowe_jax.errors import InputError

_SAVE = "Save it as 'CSV UTF-8', and give that"
_AS_TEXT = "Copy its list into a text file, and give that"
# What it is, the remedy, its suffixes, and how its content starts.
_KINDS = (
    ("a spreadsheet", _SAVE, ".xlsx .xlsm .xls .ods .numbers", rb"PK\x03\x04.*?(xl/|spreadsheet)"),
    ("a document", _AS_TEXT, ".docx .doc .odt .pages .rtf", rb"PK\x03\x04.*?word/|\{\\rtf"),
    ("an old Office file", _SAVE, "", rb"\xd0\xcf\x11\xe0"),
    ("a PDF", _AS_TEXT, ".pdf", rb"%PDF-"),
    ("a web page", "Download the file itself", ".html .htm", rb"(?i)\s*<(!doctype html|html)"),
    ("a pointer of Git LFS", "Run `git lfs pull`", "", rb"version https://git-lfs"),
    ("a zip", "Rename it to .zip, or unpack it", "", rb"PK\x03\x04"),
    (
        "an archive",
        "Unpack it, and give what it holds",
        ".tar .gz .tgz .bz2 .xz .7z .rar",
        rb"\x1f\x8b|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]",
    ),
    (
        "a binary table",
        "Write its photos as files, and their labels as CSV",
        ".parquet .arrow .feather .tfrecord .mat .h5 .db .sqlite .pkl",
        rb"PAR1\x15|ARROW1\0|SQLite format 3|MATLAB \d|\x89HDF",
    ),
    ("an array", "Give it to Classifier in Python", ".npy .npz", rb"\x93NUMPY"),
    ("a model", "Give a model's folder after --model", ".safetensors .onnx .pt .pth", rb"(?!)"),
    (
        "a video",
        "Save some of its frames as photos",
        ".mp4 .mov .m4v .avi .mkv .webm",
        rb".{4}ftyp(isom|mp4|qt)|\x1aE\xdf\xa3|RIFF.{4}AVI ",
    ),
    (
        "a picture",
        "Give photos as PHOTOS, and a text file for names",
        "",
        rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF.{4}WEBP|II\*\0|MM\0\*|.{4}ftyp",
    ),
)
TABLES = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet", ".mat"}  # May hold labels.


def wrong_kind(path: Path, start: bytes) -> InputError | None:
    """Return the refusal of a file that its suffix or the `start` of its content gives away."""
    by_suffix = (kind for kind in _KINDS if path.suffix.lower() in kind[2].split())
    by_content = (kind for kind in _KINDS if re.match(kind[3], start, re.DOTALL))
    for what, remedy, _, _ in (*by_suffix, *by_content):
        return InputError(f"{path} is {what}, which is not read here. {remedy}.")
    return None
