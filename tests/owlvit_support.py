"""A tiny random OWL-ViT in the layout of `transformers`, and stand-ins for finding blobs."""

import functools
import json
from dataclasses import dataclass, field
from types import SimpleNamespace

import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from PIL import Image
from scipy import ndimage

WIDTH, TEXT_WIDTH, PATCH, SIDE, LAYERS, HEADS = 32, 16, 8, 32, 2, 4
_LETTERS = [chr(x) for x in (*range(33, 127), *range(161, 173), *range(174, 324))]  # Of bytes.
_MERGES = ["p h", "o f</w>", "ph o", "a n</w>"]
TOKENS = [*_LETTERS, *(f"{x}</w>" for x in _LETTERS), *(x.replace(" ", "") for x in _MERGES)]
TOKENS += ["<|startoftext|>", "<|endoftext|>"]


def write_owlvit(folder):
    random, tensors = np.random.RandomState(0), {}  # Its stream never changes.

    def add(name, *shape, mean=0, scale=0.1):
        tensors[name] = np.array(mean + scale * random.standard_normal(shape), np.float32)

    def layer(name, *shape, has_bias=True):
        add(f"{name}.weight", *shape, scale=np.prod(shape[1:]) ** -0.5, mean=len(shape) == 1)
        if has_bias:
            add(f"{name}.bias", shape[0])

    vision, text = "owlvit.vision_model", "owlvit.text_model"
    for tower, width, places in ((vision, WIDTH, (SIDE // PATCH) ** 2 + 1), (text, TEXT_WIDTH, 16)):
        add(f"{tower}.embeddings.position_embedding.weight", places, width)
        for block in (f"{tower}.encoder.layers.{number}" for number in range(LAYERS)):
            for part in ("q", "k", "v", "out"):
                layer(f"{block}.self_attn.{part}_proj", width, width)
            for name, shape in (("mlp.fc1", (48, width)), ("mlp.fc2", (width, 48))):
                layer(f"{block}.{name}", *shape)
            for number in (1, 2):
                layer(f"{block}.layer_norm{number}", width)
    layer(f"{vision}.embeddings.patch_embedding", WIDTH, 3, PATCH, PATCH, has_bias=False)
    add(f"{vision}.embeddings.class_embedding", WIDTH)
    add(f"{text}.embeddings.token_embedding.weight", len(TOKENS), TEXT_WIDTH, scale=1)
    add("owlvit.logit_scale")
    for name in (f"{vision}.pre_layernorm", f"{vision}.post_layernorm", "layer_norm"):
        layer(name, WIDTH)
    layer(f"{text}.final_layer_norm", TEXT_WIDTH)
    layer("owlvit.text_projection", TEXT_WIDTH, TEXT_WIDTH, has_bias=False)
    layer("owlvit.visual_projection", TEXT_WIDTH, WIDTH, has_bias=False)
    heads = {"box_head.dense0": WIDTH, "box_head.dense1": WIDTH, "box_head.dense2": 4}
    heads |= {"class_head.dense0": TEXT_WIDTH, "class_head.logit_shift": 1}
    for name, width in (heads | {"class_head.logit_scale": 1}).items():
        layer(name, width, WIDTH)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "vocab.json").write_text(json.dumps({x: i for i, x in enumerate(TOKENS)}))
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *_MERGES, ""]))
    return tensors


def tiny_owlvit(folder):
    from knowe_jax.encoders.owlvit import network
    from knowe_jax.encoders.owlvit.detector import Detector
    from knowe_jax.encoders.weights.checkpoint import Checkpoint, tower_sha256
    from knowe_jax.storage.files import file_sha256

    tensors = write_owlvit(folder)
    own = tower_sha256({x: y for x, y in tensors.items() if network.image_weight_names(x)})
    checkpoint = Checkpoint({x.name: file_sha256(x) for x in folder.iterdir()}, own, folder=folder)
    images, texts = (network.clip_sizes(x, 48, LAYERS, HEADS) for x in (WIDTH, TEXT_WIDTH))
    towers = network.OwlImageTower(images, PATCH, TEXT_WIDTH), network.OwlTextTower(texts)
    return Detector(checkpoint, *towers, SIDE)


GREY, BLACK = (128, 128, 128), (10, 10, 10)


def scene(things, size=(200, 150), seed=0):
    """A grey photo with a speckled rectangle for each pair of a box and a colour."""
    random = np.random.default_rng(seed)
    pixels = np.full((size[1], size[0], 3), GREY) + random.integers(-3, 4, (size[1], size[0], 1))
    for (left, top, right, bottom), colour in things:
        speckles = random.integers(-15, 15, (bottom - top, right - left, 1))
        pixels[top:bottom, left:right] = colour + speckles + random.integers(-20, 20, 3)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@dataclass(eq=False)
class BlobDetector:
    """It proposes each blob, its upper third, and some of the ground. Small blobs it hardly knows.

    A vector says whether its box is a coloured blob, a black one, a third or ground. To it, every
    text but "shadow" means a coloured blob.
    """

    looks: list = field(default_factory=list)

    def load(self):
        pass

    def prepare(self, image):
        return np.asarray(image.convert("RGB").resize((240, 240), Image.Resampling.NEAREST))

    def read(self, texts):
        return np.eye(4)[[int("shadow" in text) for text in texts]]

    def look(self, pixels):
        from knowe_jax.encoders.owlvit.network import Outputs

        self.looks.append(pixels.shape)
        blobs, _ = ndimage.label(np.abs(pixels.astype(int) - GREY).max(2) > 40)
        rows = [((x, 230, x + 30, 240), np.eye(4)[3]) for x in range(0, 240, 30)]
        for down, across in ndimage.find_objects(blobs):
            left, top, right, bottom = box = across.start, down.start, across.stop, down.stop
            clear = 1 if right - left > 12 else 0.6
            kind = np.eye(4)[int(pixels[down, across].mean((0, 1)).max() < 70)]
            rows += [(box, clear * kind + (1 - clear**2) ** 0.5 * np.eye(4)[3])]
            rows += [((left, top, right, top + (bottom - top) / 3), np.eye(4)[2])]
        boxes, vectors = map(np.array, zip(*rows, strict=True))
        return Outputs(boxes / 240, vectors, np.full(len(rows), -1.0), np.full(len(rows), 9.0))


@functools.cache
def colour_patches():
    """In place of DINOv2: random waves of each patch's mean colour."""
    from knowe_jax.encoders.patches import PatchEncoder

    def network(waves, tiles):
        colours = jnp.reshape(tiles / 255, (-1, 3, 24, 3, 3)).mean((1, 3)).reshape(-1, 3)
        return jnp.tanh(colours @ waves[:3] - waves[3]).reshape(-1, 24, 24, 16) / 4

    random = np.random.RandomState(0)
    slopes = 6 * random.randn(3, 16)
    waves = np.r_[slopes, [np.sum(random.rand(3, 16) * slopes, 0)]].astype(np.float32)
    return PatchEncoder(network, SimpleNamespace(variables=waves), side=72, grid=24)


def assert_same_sums(one, other):
    """Of two models' finders, and of each class's objects."""
    ours, theirs = (
        x.total | {y: z for y, z in x.sums.items() if y[1] == "totals"}
        for x in (one._state.scenes, other._state.scenes)
    )
    assert ours.keys() == theirs.keys()
    for name, sums in ours.items():
        np.testing.assert_allclose(sums, theirs[name], atol=1e-4, rtol=1e-5)


def board(seed, flaws=(), size=240, spread=2):
    """Stripes, with a small spot of each colour, too faint to be a blob. And their boxes."""
    random = np.random.default_rng(seed)
    stripes = 6 * np.sin(np.arange(size) / 5 + random.uniform(0, 6))[:, None, None]
    pixels, boxes = GREY + stripes + random.normal(0, 2, (size, size, 3)), []
    for cell, colour in zip(random.permutation(25), flaws, strict=False):
        left, top = np.array(divmod(cell, 5)) * size // 5 + random.integers(5, 25, 2)
        width, height = random.integers(11, 17, 2)
        pixels[top : top + height, left : left + width] = colour + random.uniform(
            -spread, spread, 3
        )
        boxes.append([int(x) for x in (left, top, left + width, top + height)])
    return Image.fromarray(pixels.round().astype(np.uint8)), boxes


FLAWS = {"rust": (158, 118, 100), "mould": (104, 152, 110)}


def write_boards(folder, seeds, names=(*FLAWS,) * 3, empty=(), spread=2):
    """Return the manifest of a board for each seed. Those of `empty` are flawless."""
    folder.mkdir()
    rows = ["path,label,left,top,right,bottom", *(f"{seed}.png,,,,," for seed in empty)]
    for seed in (*seeds, *empty):
        own = () if seed in empty else names
        image, boxes = board(seed, [FLAWS[x] for x in own], spread=spread)
        image.save(folder / f"{seed}.png")
        rows += [f"{seed}.png,{x},{','.join(map(str, y))}" for x, y in zip(own, boxes, strict=True)]
    (folder / "boxes.csv").write_text("\n".join(rows))
    return folder / "boxes.csv"
