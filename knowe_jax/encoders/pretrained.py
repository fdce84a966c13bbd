"""Encoders that need no training here: published ones, local copies of them, and finished runs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from knowe_jax.config import EncoderSettings
from knowe_jax.encoders.architectures import TRAINABLE, build_network
from knowe_jax.encoders.encoder import ENCODER_FILE, Encoder
from knowe_jax.encoders.hub import WEIGHTS_FILE, HubFile
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.torch_weights import check_complete, read_tensors, to_flax
from knowe_jax.errors import InputError, unknown
from knowe_jax.paths import user_path

_IMAGENET = Preprocessing(224, 224, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
_DINOV2 = replace(_IMAGENET, crop=224 / 256)
_TIMM = replace(_IMAGENET, crop=0.95, round_offsets=True)

PUBLISHED: dict[str, tuple[Preprocessing, HubFile]] = {
    "dinov2-small": (
        _DINOV2,
        HubFile(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
    ),
    "dinov2-base": (
        _DINOV2,
        HubFile(
            "facebook/dinov2-base",
            "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
        ),
    ),
    "resnet18": (
        _TIMM,
        HubFile(
            "timm/resnet18.a1_in1k",
            "491b427b45c94c7fb0e78b5474cc919aff584bbf",
            "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        ),
    ),
    "resnet50": (
        _TIMM,
        HubFile(
            "timm/resnet50.a1_in1k",
            "767268603ca0cb0bfe326fa87277f19c419566ef",
            "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        ),
    ),
}


def needs_pretraining(settings: EncoderSettings) -> bool:
    return settings.name in TRAINABLE and not (settings.pretrained and settings.name in PUBLISHED)


def open_encoder(name: str) -> Encoder:
    """Return a published encoder by name, or the one in a folder of weights or of `knowe run`."""
    if name in PUBLISHED:
        return Encoder(EncoderSettings(name), *PUBLISHED[name])
    folder = user_path(name)
    if (folder / WEIGHTS_FILE).is_file():
        return _from_torch_folder(folder)
    if (folder / ENCODER_FILE).is_file():
        return Encoder.load(folder / ENCODER_FILE)
    if (folder / "results.json").is_file():
        return _from_run(folder)
    if folder.exists() or len(folder.parts) > 1:
        raise InputError(
            f"{folder} is not a folder with {WEIGHTS_FILE}, nor the --out folder of a finished "
            "`knowe run`."
        )
    if name in TRAINABLE:
        raise InputError(
            f"{name} has no published weights. Pretrain it with `knowe run`, then give that "
            "run's --out folder."
        )
    raise unknown("encoder", name, PUBLISHED)


def _from_run(folder: Path) -> Encoder:
    listed = _read_table(folder / "results.json").get("encoders", {})
    # The floor has the config's own recipe; an ablation may have another.
    encoders = sorted(listed, key=lambda place: "coarse-only" not in listed[place]["methods"])
    if not encoders or not (folder / encoders[0] / ENCODER_FILE).is_file():
        raise InputError(f"The run in {folder} has no encoder. Give one that was run on images.")
    return Encoder.load(folder / encoders[0] / ENCODER_FILE)


def _from_torch_folder(folder: Path) -> Encoder:
    tensors = read_tensors(folder / WEIGHTS_FILE)
    if "embeddings.cls_token" in tensors:
        name = "dinov2-small" if tensors["embeddings.cls_token"].size == 384 else "dinov2-base"
    elif "layer1.0.conv1.weight" in tensors:
        name = "resnet50" if "layer1.0.conv3.weight" in tensors else "resnet18"
    else:
        raise InputError(
            f"{folder / WEIGHTS_FILE} holds neither a transformers DINOv2 nor a timm ResNet."
        )
    settings = EncoderSettings(name)
    check_complete(tensors, build_network(settings), folder / WEIGHTS_FILE)
    return Encoder(settings, _stated_preprocessing(folder, PUBLISHED[name][0]), to_flax(tensors))


def _stated_preprocessing(folder: Path, usual: Preprocessing) -> Preprocessing:
    """Read the preprocessing that transformers or timm saved beside the weights, if any."""
    try:
        if stated := _read_table(folder / "preprocessor_config.json"):
            size, mean, std = (
                stated["crop_size"]["height"],
                stated["image_mean"],
                stated["image_std"],
            )
            crop = size / stated["size"]["shortest_edge"]
        elif stated := _read_table(folder / "config.json").get("pretrained_cfg", {}):
            size, mean, std = stated["input_size"][-1], stated["mean"], stated["std"]
            crop = stated["crop_pct"]
        else:
            return usual
    except (KeyError, TypeError) as error:
        raise InputError(f"The preprocessing stated in {folder} lacks {error}.") from error
    return replace(usual, height=size, width=size, mean=tuple(mean), std=tuple(std), crop=crop)


def _read_table(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}.") from error
