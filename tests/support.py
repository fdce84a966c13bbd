"""Small datasets and files that the tests share."""

import contextlib
import functools
import http.server
import json
import pickle
import struct
import threading
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Embeddings
from knowe_jax.taxonomy import Taxonomy

ROOT = Path(__file__).parent.parent
REFERENCE = Path(__file__).parent / "reference"


def clustered_arrays(coarse=3, children=3, dim=16, train=12, test=6, noise=0.25, seed=0):
    """An embeddings file's arrays: children scatter around their parent, images around them."""
    random = np.random.default_rng(seed)
    parent = np.arange(coarse * children) % coarse
    centres = 1.5 * random.normal(size=(coarse, dim))[parent] + random.normal(
        size=(len(parent), dim)
    )
    arrays = {"parent": parent}
    for split, count in (("train", train), ("test", test)):
        labels = random.permutation(np.repeat(np.arange(len(parent)), count))
        features = centres[labels] + noise * random.normal(size=(len(labels), dim))
        arrays |= {f"{split}_features": features.astype(np.float32), f"{split}_labels": labels}
    return arrays


def clustered_dataset(**options):
    arrays = clustered_arrays(**options)
    parents = tuple(arrays["parent"].tolist())
    names = [
        tuple(f"{kind}{i}" for i in range(n))
        for kind, n in (("c", max(parents) + 1), ("f", len(parents)))
    ]
    splits = [
        Split(Embeddings(arrays[f"{s}_features"]), arrays[f"{s}_labels"].astype(np.int32))
        for s in ("train", "test")
    ]
    return Dataset(Taxonomy(*names, parents), *splits)


def write_cifar(folder, layout, classes=4, train=8, test=4):
    """Write a small CIFAR-100 in an official layout. Returns each split's images and labels."""
    folder.mkdir(parents=True)
    random, written = np.random.default_rng(0), {}
    names = {"fine": [f"fine_{i}" for i in range(classes)], "coarse": ["even", "odd"]}
    for split, count in (("train", train), ("test", test)):
        fine = np.tile(np.arange(classes), count)
        colours = 120 * (fine[:, None] >> np.arange(3) & 1)[:, None, None]
        images = (colours + random.integers(0, 130, (len(fine), 32, 32, 3))).astype(np.uint8)
        planes = np.concatenate([images[..., c].reshape(len(fine), -1) for c in range(3)], axis=1)
        written[split] = images, fine
        if layout == "binary":
            np.column_stack([fine % 2, fine, planes]).astype(np.uint8).tofile(
                folder / f"{split}.bin"
            )
        else:
            table = {
                b"data": planes,
                b"fine_labels": fine.tolist(),
                b"coarse_labels": (fine % 2).tolist(),
            }
            (folder / split).write_bytes(pickle.dumps(table, protocol=2))
    if layout == "binary":
        for level, lines in names.items():
            (folder / f"{level}_label_names.txt").write_text("\n".join(lines) + "\n\n")
    else:
        (folder / "meta").write_bytes(
            pickle.dumps({f"{k}_label_names": v for k, v in names.items()})
        )
    return written


@contextlib.contextmanager
def serving(folder, monkeypatch):
    """Offer a folder's files on loopback. Yields the address."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def read_results(folder):
    return json.loads((folder / "results.json").read_text())


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    path.write_bytes(content)


def unit(vectors, axis=-1):
    return vectors / np.linalg.norm(vectors, axis=axis, keepdims=True)


def picture(seed, colour=(128, 128, 128), size=(40, 30)):
    """A noisy picture around one colour, with a white corner that shows which way is up."""
    noise = np.random.default_rng(seed).integers(-25, 25, (size[1], size[0], 3))
    pixels = (np.array(colour) + noise).clip(0, 255).astype(np.uint8)
    pixels[: size[1] // 4, : size[0] // 4] = 255
    return Image.fromarray(pixels)


def png(values):
    """A 16-bit PNG of [h, w] or [h, w, c], put together from the specification."""
    height, width, channels = np.atleast_3d(values).shape
    header = struct.pack(">IIBB3x", width, height, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    )


def tiff(values, deflated=False, kind="<u2", planar=False):
    """Likewise a TIFF, whose samples are of the NumPy type `kind`."""
    values = np.atleast_3d(values).astype(kind)
    height, width, channels = values.shape
    planes = np.moveaxis(values, 2, 0) if planar else [values]
    parts = [(zlib.compress if deflated else bytes)(x.tobytes()) for x in planes]
    sizes = [*map(len, parts)]
    places = struct.pack(f"<{2 * len(parts)}I", *np.cumsum([300, *sizes[:-1]]), *sizes)
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if deflated else 1}
    tags |= {262: min(channels, 2), 273: 200 if planar else 300, 277: channels, 278: height}
    tags |= {279: 212 if planar else sizes[0], 284: 1 + planar, 339: 1 + "uif".index(kind[1])}
    entries = b"".join(
        struct.pack("<HHII", tag, 4, len(parts) if tag in (273, 279) else 1, value)
        for tag, value in tags.items()
    )
    header = (b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries).ljust(200, b"\0")
    return header + places.ljust(100, b"\0") + b"".join(parts)


def frame(seed, low, high):
    """A camera's grey frame [24, 32] of uint16, from `low` to `high`."""
    values = np.random.default_rng(seed).integers(low, high, (24, 32), np.uint16)
    values[0, :2] = low, high
    return values


COLOURS = {
    "juice/orange": (250, 130, 0),
    "juice/plain": (250, 20, 20),
    "milk/oat": (20, 200, 250),
    "milk/plain": (20, 20, 250),
}


def touch(root, paths):
    """Write empty files, which is enough for those that are found by their names."""
    for path in paths.split() if isinstance(paths, str) else paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return root


def write_photos(root, classes=tuple(COLOURS), count=3, seed=0):
    for name in classes:
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture([seed, number], COLOURS[name]).save(root / name / f"{number}.png")
    return root


def write_video(path, images, rate=4, rotation=0, **flips):
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    codec = {".webm": "libvpx", ".avi": "mpeg4"}.get(path.suffix.lower(), "libx264")
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate, width=images[0].width, height=images[0].height)
        if rotation or flips:
            stream.set_display_rotation(rotation, **flips)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


def weights_of(name):
    from knowe_jax.encoders.catalogue import PUBLISHED
    from knowe_jax.encoders.weights.hub import HubError

    try:
        return PUBLISHED[name].sources[name].fetch()
    except HubError as error:
        pytest.skip(f"the Hugging Face Hub is out of reach: {error}")
