"""From a dataset to its features: pretraining and embedding, each done once."""

from dataclasses import dataclass, replace
from pathlib import Path

from knowe_jax.config import Config
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.encoders.embed import embed
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import DamagedError, DivergenceError
from knowe_jax.experiments.workspace import Workspace
from knowe_jax.numerics import all_finite
from knowe_jax.pretrain.loop import pretrain
from knowe_jax.progress import log
from knowe_jax.storage import digest, load_arrays, read_json, save_arrays, write_json

FORMAT = 1
ENCODER_FILE = "encoder.safetensors"


@dataclass(frozen=True)
class Features:
    """A dataset whose inputs are features; for images, also their encoder's folder and curves."""

    dataset: Dataset
    encoder_folder: Path | None = None
    curves: dict[str, list[float]] | None = None


def features_of(dataset: Dataset, config: Config, workspace: Workspace) -> Features:
    if not dataset.has_images:
        return Features(dataset)
    depends_on = {
        "images": dataset.train.fingerprint,
        "parents": digest(dataset.taxonomy.parents)[:16],
        "encoder": config.encoder.changed(),
        "pretrain": config.pretrain.changed(),
        "base_seed": config.base_seed,
    }
    folder = workspace.stage("encoders", config.encoder.name, depends_on)
    encoder, curves = _pretrained(dataset, config, folder)
    train = _embedded(encoder, dataset.train, "training", folder)
    test = _embedded(encoder, dataset.test, "test", folder)
    return Features(replace(dataset, train=train, test=test), folder, curves)


def _pretrained(
    dataset: Dataset, config: Config, folder: Path
) -> tuple[Encoder, dict[str, list[float]]]:
    try:
        done = Encoder.load(folder / ENCODER_FILE), read_json(folder / "curves.json", FORMAT)
        log.info("Reusing the trained encoder in %s.", folder)
        return done[0], done[1]["curves"]
    except FileNotFoundError:
        pass
    except DamagedError as error:
        log.warning("%s Making it again from the checkpoints.", error)
    labels = dataset.taxonomy.coarse_labels(dataset.train.labels)
    classes = len(dataset.taxonomy.coarse)
    encoder, curves = pretrain(config, dataset.train.inputs, labels, classes, folder)
    write_json(folder / "curves.json", {"format": FORMAT, "curves": curves})
    encoder.save(folder / ENCODER_FILE)
    return encoder, curves


def _embedded(encoder: Encoder, split: Split, name: str, folder: Path) -> Split:
    path = folder / f"features-{split.fingerprint}.safetensors"
    try:
        features = load_arrays(path, FORMAT)[0]["features"]
        log.info("Reusing the cached features of the %s images.", name)
        return Split(features, split.labels)
    except FileNotFoundError:
        pass
    except DamagedError as error:
        log.warning("%s Computing it again.", error)
    features = embed(encoder, split.inputs, f"Embedding {name} images")
    if not all_finite(features):
        raise DivergenceError(
            f"The encoder in {folder} gives features that are not finite. "
            "Lower pretrain.learning_rate."
        )
    save_arrays(path, {"features": features}, {"format": FORMAT})
    return Split(features, split.labels)
