"""Encoders that need no training here: published ones, local copies of them, and finished runs."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.catalogue import PUBLISHED, TRAINABLE, build_network
from knowe_jax.encoders.encoder import ENCODER_FILE, Encoder
from knowe_jax.encoders.pair import EncoderPair, load_encoder
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.siglip.checkpoints import siglip_from_folder, siglip_from_hub
from knowe_jax.encoders.siglip.config import is_siglip
from knowe_jax.encoders.weights.config import CONFIG_FILE, read_table
from knowe_jax.encoders.weights.hub import WEIGHTS_FILE, HubError
from knowe_jax.encoders.weights.pytorch import check_complete, read_tensors, to_flax
from knowe_jax.encoders.weights.repository import HUB_ID, Repository
from knowe_jax.errors import InputError, unknown
from knowe_jax.storage.paths import Location, is_in_bucket, user_location, user_path

OfRun = Callable[[Location], Location | None]


def open_encoder(name: str, of_run: OfRun = lambda _: None) -> Encoder:
    """Return a published encoder by name, the one in a folder, or a SigLIP by its Hub id.

    Two of these may be joined by `+`.
    `of_run` maps the folder of a finished run to that of its encoder, and any other to `None`.
    """
    if name in PUBLISHED:
        published = PUBLISHED[name]
        return Encoder(EncoderSettings(name), published.preprocessing, published.sources[name])
    if len(parts := name.split("+")) > 1 and all(parts) and not user_path(name).exists():
        if len(parts) > 2 or parts[0] == parts[1]:
            raise InputError(f"`+` joins two different encoders, and {name} is not that.")
        return EncoderPair.of([open_encoder(part.strip(), of_run) for part in parts])
    if is_in_bucket(name):
        if encoder := _saved(user_location(name), of_run):
            return encoder
        raise InputError(
            f"{name} is not the --out folder of a finished `knowe run`. Check the address. Other "
            "weights must be in a local folder."
        )
    folder = user_path(name)
    if is_siglip(read_table(folder / CONFIG_FILE)):
        return siglip_from_folder(folder)
    if (folder / WEIGHTS_FILE).is_file():
        return _from_torch_folder(folder)
    if encoder := _saved(folder, of_run):
        return encoder
    no_folder = (
        f"{folder} is not a folder with {WEIGHTS_FILE}, nor the --out folder of a finished "
        "`knowe run`"
    )
    # A slip in the name of a folder, such as runs/mien, is not sent to the Hub.
    if (hub_id := HUB_ID.fullmatch(name)) and not folder.parent.exists():
        try:
            repository = Repository.open(hub_id["name"], hub_id["revision"], CONFIG_FILE)
        except HubError as error:
            raise HubError(f"{no_folder}. {error}") from error
        return siglip_from_hub(repository)
    if folder.exists() or len(folder.parts) > 1:
        raise InputError(f"{no_folder}.")
    if name in TRAINABLE:
        raise InputError(
            f"{name} has no published weights. Pretrain it with `knowe run`, then give that "
            "run's --out folder."
        )
    raise unknown("encoder", name, PUBLISHED)


def _saved(folder: Location, of_run: OfRun) -> Encoder | None:
    """Return the encoder that a run saved, given its own folder or the run's."""
    if (folder / ENCODER_FILE).is_file():
        return load_encoder(folder / ENCODER_FILE)
    if not (inner := of_run(folder)):
        return None
    if not (inner / ENCODER_FILE).is_file():
        raise InputError(f"The run in {folder} has no encoder. Give one that was run on images.")
    return load_encoder(inner / ENCODER_FILE)


def _from_torch_folder(folder: Path) -> Encoder:
    path = folder / WEIGHTS_FILE
    tensors = read_tensors(path)
    for published in PUBLISHED.values():
        if name := published.recognise(tensors):
            settings, names = EncoderSettings(name), published.weight_names
            check_complete(tensors, names, build_network(settings), path)
            preprocessing = _stated_preprocessing(folder, published.preprocessing)
            return Encoder(settings, preprocessing, to_flax(tensors, names))
    kinds = dict.fromkeys(published.description for published in PUBLISHED.values())
    raise InputError(f"{path} holds neither {' nor '.join(kinds)}.")


def _stated_preprocessing(folder: Path, usual: Preprocessing) -> Preprocessing:
    """Read the preprocessing that transformers or timm saved beside the weights, if any."""
    try:
        if stated := read_table(folder / "preprocessor_config.json"):
            size, mean, std = (
                stated["crop_size"]["height"],
                stated["image_mean"],
                stated["image_std"],
            )
            crop = size / stated["size"]["shortest_edge"]
        elif stated := read_table(folder / CONFIG_FILE).get("pretrained_cfg", {}):
            size, mean, std = stated["input_size"][-1], stated["mean"], stated["std"]
            crop = stated["crop_pct"]
        else:
            return usual
    except (KeyError, TypeError) as error:
        raise InputError(
            f"The preprocessing stated in {folder} lacks {error}. Add it, or remove the file that "
            "states it to use the published preprocessing."
        ) from error
    return replace(usual, height=size, width=size, mean=tuple(mean), std=tuple(std), crop=crop)
