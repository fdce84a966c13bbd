"""From a dataset to its features: pretraining and embedding, each done once."""

from dataclasses import dataclass, replace
from pathlib import Path

from knowe_jax import hosts
from knowe_jax.config import Config, EncoderSettings
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.resizing import as_pixels
from knowe_jax.encoders.architectures import SMALLEST_IMAGE, build_network
from knowe_jax.encoders.encoder import ENCODER_FILE, Encoder
from knowe_jax.encoders.pretrained import PUBLISHED, needs_pretraining, open_encoder
from knowe_jax.errors import DamagedError, InputError
from knowe_jax.experiments.feature_cache import embedded
from knowe_jax.experiments.workspace import Workspace
from knowe_jax.paths import user_path
from knowe_jax.pretrain.loop import PHOTO_SIZE, check_batch_size, pretrain
from knowe_jax.progress import log
from knowe_jax.storage import digest, read_json, write_json

FORMAT = 1


@dataclass(frozen=True)
class Features:
    """A dataset whose inputs are features. If they came from images, also those and the encoder."""

    dataset: Dataset
    images: Dataset | None = None
    encoder: Encoder | None = None
    encoder_folder: Path | None = None
    curves: dict[str, list[float]] | None = None


def ready_encoder(config: Config) -> Encoder | None:
    """Return the encoder that the config names, or `None` if the run is to pretrain one."""
    settings, size = config.encoder, config.data.image_size
    if 0 < size < SMALLEST_IMAGE:
        raise InputError(f"Set data.image_size to at least {SMALLEST_IMAGE}, not {size}.")
    if needs_pretraining(settings):
        return None
    if len(Path(settings.name).parts) == 1 and not user_path(settings.name).exists():
        build_network(settings)  # A mistyped name is matched against the trainable ones too.
    size = size or (settings.image_size if settings.name in PUBLISHED else 0)
    return open_encoder(settings.name).viewing(size, settings.crop, settings.mirror)


def check_pretraining(config: Config, dataset: Dataset) -> None:
    check_batch_size(config)
    shape = dataset.train.inputs.shape[1:3]
    if shape and not config.data.image_size and min(shape) < SMALLEST_IMAGE:
        raise InputError(
            f"The images are {shape[1]}×{shape[0]} pixels, and the encoders need "
            f"{SMALLEST_IMAGE}×{SMALLEST_IMAGE}. Set data.image_size."
        )


def features_of(
    dataset: Dataset, config: Config, ready: Encoder | None, workspace: Workspace
) -> Features:
    """Embed the dataset with the `ready` encoder or, without one, with one pretrained on it."""
    if not dataset.has_images:
        return Features(dataset)
    if ready is not None:
        folder = workspace.stage("encoders", ready.settings.name, {"encoder": ready.fingerprint})
        encoder, curves = ready, None
        if hosts.is_primary():
            encoder.save(folder / ENCODER_FILE)
    else:
        depends_on = {
            "images": dataset.train.fingerprint,
            "parents": digest(dataset.taxonomy.parents)[:16],
            "encoder": EncoderSettings(config.encoder.name, config.encoder.widths).changed(),
            "pretrain": config.pretrain.changed(),
            "base_seed": config.base_seed,
        }
        changed = config.data.changed()
        depends_on |= {x: changed[x] for x in ("image_size", "stream", "crop") if x in changed}
        folder = workspace.stage("encoders", config.encoder.name, depends_on)
        encoder, curves = _pretrained(dataset, config, folder)
    train = embedded(encoder, dataset.train, "training", folder, config.checkpoint_seconds)
    test = embedded(encoder, dataset.test, "test", folder, config.checkpoint_seconds)
    return Features(replace(dataset, train=train, test=test), dataset, encoder, folder, curves)


def _pretrained(
    dataset: Dataset, config: Config, folder: Path
) -> tuple[Encoder, dict[str, list[float]]]:
    done = None
    try:
        encoder = Encoder.load(folder / ENCODER_FILE)
        done = encoder, read_json(folder / "curves.json", FORMAT)["curves"]
    except FileNotFoundError:
        pass
    except DamagedError as error:
        log.warning("%s Making it again from the checkpoints.", error)
    if all(hosts.exchange(done is not None)) and done:
        log.info("Reusing the trained encoder in %s.", folder)
        return done
    labels = dataset.taxonomy.coarse_labels(dataset.train.labels)
    classes = len(dataset.taxonomy.coarse)
    images = dataset.train.inputs
    streams = dataset.train.is_stored or (config.data.stream and images.dtype == object)
    if not streams and (config.data.image_size or images.dtype == object):
        images = as_pixels(images, config.data.image_size or PHOTO_SIZE)
    encoder, curves = pretrain(config, images, labels, classes, folder)
    if hosts.is_primary():
        write_json(folder / "curves.json", {"format": FORMAT, "curves": curves})
        encoder.save(folder / ENCODER_FILE)
    return encoder, curves
