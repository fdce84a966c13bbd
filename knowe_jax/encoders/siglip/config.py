"""What the JSON files of a SigLIP checkpoint state, with the defaults of `transformers`."""

import dataclasses
from pathlib import Path

from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.layers.blocks import ACTIVATIONS
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.siglip.network import ANY, PREPROCESSING, TextTower, Tower
from knowe_jax.errors import InputError
from knowe_jax.storage.files import Json

_USE_ANOTHER = "Use a fixed-resolution checkpoint such as siglip2-base."
_OURS = {field.name for field in dataclasses.fields(EncoderSettings)} | {"grid", "takes_mean"}
_STATED = [field.name for field in dataclasses.fields(Tower) if field.name not in _OURS]
_BILINEAR, _BICUBIC = 2, 3  # As Pillow numbers them.


def is_siglip(config: Json) -> bool:
    return str(config.get("model_type")).startswith("siglip")


def image_tower(config: Json, source: Path | str) -> tuple[Tower, int]:
    """Return the tower and the side of the images that it was trained on."""
    kind = config["model_type"]
    if kind.startswith("siglip2"):  # Fixed-resolution SigLIP 2 has the type `siglip`.
        raise InputError(
            f"{source} is a NaFlex checkpoint, whose images vary in shape, and knowe_jax does not "
            f"read those. {_USE_ANOTHER}"
        )
    if kind not in ("siglip", "siglip_vision_model"):
        raise InputError(f"{source} is a {kind}, which has no image tower. {_USE_ANOTHER}")
    stated = _section(config, "vision_config", source) if kind == "siglip" else config
    # This classifier reads the mean token. It saves the pooling head too, but never trains it.
    is_classifier = config.get("architectures") == ["SiglipForImageClassification"]
    takes_mean = is_classifier or not stated.get("vision_use_head", True)
    tower, side = _tower(stated, source), _count(stated, "image_size", 224, source)
    grid = max(side // tower.patch_size, 1)
    return dataclasses.replace(tower, grid=grid, takes_mean=takes_mean), side


def text_tower(config: Json, source: Path | str) -> tuple[TextTower, int]:
    """Return the network and the number of tokens that it reads."""
    stated = _section(config, "text_config", source)
    tower = _tower(stated, source)
    dim = _count(stated, "projection_size", tower.hidden_size, source)
    return TextTower(tower, dim), _count(stated, "max_position_embeddings", 64, source)


def preprocessing(stated: Json, side: int, source: Path | str) -> Preprocessing:
    """Read an image processor's settings. Without any, images are squashed as for SigLIP 2."""
    try:
        size = stated.get("size") or {"height": side, "width": side}
        height, width = (_count(size, name, side, source) for name in ("height", "width"))
        mean, std = (
            tuple(map(float, stated.get(x, [0.5] * 3))) for x in ("image_mean", "image_std")
        )
        resample = stated.get("resample", _BICUBIC if stated else _BILINEAR)
        if len(mean) != 3 or len(std) != 3 or min(std) <= 0:
            raise ValueError("image_mean and image_std must be three numbers, the latter above 0")
        if resample not in (_BILINEAR, _BICUBIC):
            raise ValueError(f"resample must be {_BILINEAR} or {_BICUBIC}")
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot use the preprocessing stated in {source}: {error}. Correct it, or remove the "
            "file that states it to use the published preprocessing."
        ) from error
    return dataclasses.replace(
        PREPROCESSING, height=height, width=width, mean=mean, std=std, bicubic=resample == _BICUBIC
    )


def _section(config: Json, name: str, source: Path | str) -> Json:
    stated = config.get(name) or {}
    if not isinstance(stated, dict):
        raise InputError(f"In the config of {source}, {name} must be a table.")
    return stated


def _count(stated: Json, name: str, usual: int, source: Path | str) -> int:
    value = usual if stated.get(name) is None else stated[name]
    if type(value) is not int or value < 1:
        raise InputError(f"In the config of {source}, {name} must be a count, not {value!r}.")
    return value


def _tower(stated: Json, source: Path | str) -> Tower:
    for name in _STATED:
        if type(usual := getattr(Tower, name)) is int:
            _count(stated, name, usual, source)
    values = {name: stated[name] for name in _STATED if stated.get(name) is not None}
    tower = Tower(ANY).updated(values, prefix=f"In the config of {source}, ")
    if tower.hidden_act not in ACTIVATIONS:
        raise InputError(
            f"{source} uses the activation {tower.hidden_act}, and knowe_jax has only "
            f"{', '.join(ACTIVATIONS)}. {_USE_ANOTHER}"
        )
    if tower.hidden_size % tower.num_attention_heads:
        raise InputError(f"In the config of {source}, num_attention_heads must divide hidden_size.")
    return tower
