"""Any fixed-resolution SigLIP or SigLIP 2 checkpoint, from a folder or by its id on the Hub."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.siglip import config as siglip_config
from knowe_jax.encoders.siglip import network as siglip
from knowe_jax.encoders.weights.checkpoint import TOKENIZER_FILES, Checkpoint, tower_sha256
from knowe_jax.encoders.weights.config import CONFIG_FILE, read_table
from knowe_jax.encoders.weights.hub import WEIGHTS_FILE
from knowe_jax.encoders.weights.pytorch import check_complete
from knowe_jax.encoders.weights.repository import LocalFolder, Repository
from knowe_jax.encoders.weights.stored import StoredTensor, list_tensors
from knowe_jax.errors import DamagedError, InputError
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.storage.files import Json, file_sha256

_INDEX_FILE = "model.safetensors.index.json"


def siglip_from_folder(folder: Path) -> Encoder:
    try:
        return _opened(LocalFolder(folder), Checkpoint({}, "", folder=folder.absolute()))
    except DamagedError as error:
        raise InputError(f"{error} Fetch it again.") from error


def siglip_from_hub(repository: Repository) -> Encoder:
    try:
        return _opened(repository, Checkpoint({}, "", repository.name, repository.revision))
    except DamagedError as error:
        raise InputError(f"{error} Delete {repository.cache}, and try again.") from error


def _opened(origin: LocalFolder | Repository, place: Checkpoint) -> Encoder:
    """Check the files, and fill in their hashes in `place`."""
    source, find = origin.name, origin.find
    config = read_table(find(CONFIG_FILE))
    if not siglip_config.is_siglip(config):
        raise InputError(
            f"{source} is not a SigLIP checkpoint, and only those are taken by their id on the "
            "Hub. For a DINOv2 or a ResNet, download it and give its folder."
        )
    tower, side = siglip_config.image_tower(config, source)
    # Since release 5, `transformers` saves a whole processor in one file.
    stated = read_table(find("preprocessor_config.json"))
    stated = stated or read_table(find("processor_config.json")).get("image_processor", {})
    preprocessing = siglip_config.preprocessing(stated, side, source)

    shards = _shards(origin)
    origin.announce(shards)
    paths = {name: path for name in (CONFIG_FILE, *shards) if (path := find(name))}
    if missing := [name for name in shards if name not in paths]:
        raise InputError(
            f"{source} has no {missing[0]}. Give a checkpoint whose weights are all there, saved "
            "as safetensors."
        )
    tensors = list_tensors(paths[name] for name in shards)
    if siglip.TOKEN_TABLE in tensors and not tower.takes_mean:  # Texts match the pooling head.
        at_hand = list(filter(origin.holds, TOKENIZER_FILES))
        tokenizers = (path for name in at_hand or TOKENIZER_FILES if (path := find(name)))
        if tokenizer := next(tokenizers, None):
            _check_text_tower(tensors, config, tower.hidden_size, source)
            paths[tokenizer.name] = tokenizer

    arrays = {x: tensor.read() for x, tensor in tensors.items() if siglip.image_weight_names(x)}
    names = siglip.headless_weight_names if tower.takes_mean else siglip.image_weight_names
    check_complete(arrays, names, siglip.ImageTower(tower), source, (1, side, side, 3))
    files = dict(zip(paths, map_ahead(file_sha256, paths.values()), strict=True))
    checkpoint = replace(place, files=files, image_sha256=tower_sha256(arrays))
    return Encoder(tower, preprocessing, checkpoint)


def _shards(origin: LocalFolder | Repository) -> list[str]:
    if origin.holds(WEIGHTS_FILE) or not (index := origin.find(_INDEX_FILE)):
        return [WEIGHTS_FILE]
    places = read_table(index).get("weight_map")
    names = sorted(set(map(str, places.values()))) if isinstance(places, dict) else []
    if not names or not all(Path(x).name == x and x.endswith(".safetensors") for x in names):
        raise DamagedError(f"The {_INDEX_FILE} of {origin.name} does not list safetensors files.")
    return names


def _check_text_tower(
    tensors: dict[str, StoredTensor], config: Json, dim: int, source: str
) -> None:
    """Check its shapes, which needs none of its values."""
    network, length = siglip_config.text_tower(config, source)
    names, width = siglip.text_weight_names, network.tower.hidden_size
    blanks = {x: np.broadcast_to(np.float32(0), tensors[x].shape) for x in filter(names, tensors)}
    check_complete(blanks, names, network, source, (1, length, width))
    if tensors[siglip.TOKEN_TABLE].shape[1:] != (width,):
        raise InputError(f"{source} has the wrong shape for: {siglip.TOKEN_TABLE}.")
    if network.dim != dim:
        raise InputError(
            f"{source} gives texts {network.dim} features and images {dim}, so they cannot be "
            "compared. Remove its tokenizer to use it for photos alone."
        )
