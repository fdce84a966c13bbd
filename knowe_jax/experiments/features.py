"""From a dataset to its features: pretraining and embedding, each done once."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from knowe_jax.config.schema import Config, EncoderSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Embeddings, Images, Inputs
from knowe_jax.encoders.catalogue import build_network, needs_pretraining
from knowe_jax.encoders.encoder import ENCODER_FILE, Encoder
from knowe_jax.encoders.pair import load_encoder
from knowe_jax.encoders.pretrained import open_encoder
from knowe_jax.encoders.view import View
from knowe_jax.errors import DamagedError
from knowe_jax.experiments.feature_cache import embedded
from knowe_jax.experiments.workspace import Workspace
from knowe_jax.pretrain.loop import check_pretraining, pretrain
from knowe_jax.report.results import encoder_folder_of_run
from knowe_jax.runtime import hosts
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import digest, read_json, write_json
from knowe_jax.storage.paths import Location, user_path

FORMAT = 1


@dataclass(frozen=True)
class Features:
    """A dataset whose inputs are features. If they came from images, also those and the encoder.

    `base` and `support`, where set, are what session 0 and the later sessions learn from in place
    of the training split. `support` has that split's rows.
    """

    dataset: Dataset[Embeddings]
    images: Dataset[Images] | None = None
    encoder: Encoder | None = None
    encoder_folder: Location | None = None
    curves: dict[str, list[float]] | None = None
    base: Split[Embeddings] | None = None
    support: Split[Embeddings] | None = None

    def trained_on(self, split: Split[Embeddings] | None) -> Dataset[Embeddings]:
        return self.dataset if split is None else replace(self.dataset, train=split)


def ready_encoder(config: Config) -> Encoder | None:
    """Return the encoder that the config names, or `None` if the run is to pretrain one."""
    settings, view = config.encoder, View.of_run(config)
    if needs_pretraining(settings):
        return None
    is_one_name = len(Path(settings.name).parts) == 1 and "+" not in settings.name
    if is_one_name and not user_path(settings.name).exists():
        build_network(settings)  # A mistyped name is matched against the trainable ones too.
    return open_encoder(settings.name, encoder_folder_of_run).with_view(view)


def will_pretrain(config: Config, dataset: Dataset[Inputs], ready: Encoder | None) -> bool:
    """Also raises if it would, and cannot."""
    if ready is not None or not isinstance(dataset.train.inputs, Images):
        return False
    check_pretraining(config, dataset.train.inputs)
    return True


def features_of(
    given: Dataset[Inputs], config: Config, ready: Encoder | None, workspace: Workspace
) -> Features | None:
    """Embed the dataset with the `ready` encoder or, without one, with one pretrained on it.

    Every host helps, but only the primary gets the features of images.
    """
    if not given.has_images:
        return Features(cast(Dataset[Embeddings], given))
    dataset = cast(Dataset[Images], given)
    if ready is not None:
        encoder, curves, folder = ready, None, _filed(ready, workspace)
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
        if config.data.mirror:  # It changes the features alone, so pretraining is shared.
            encoder = encoder.with_view(View(mirror=True))
            folder = _filed(encoder, workspace)
    train = embedded(encoder, dataset.train, "training", folder, config.checkpoint_seconds)
    test = embedded(encoder, dataset.test, "test", folder, config.checkpoint_seconds)
    if train is None or test is None:
        return None
    features = Dataset(dataset.taxonomy, train, test, dataset.has_parents)
    return Features(features, dataset, encoder, folder, curves)


def _filed(encoder: Encoder, workspace: Workspace) -> Location:
    """Save a finished encoder in a stage of its own, and return that folder."""
    folder = workspace.stage("encoders", encoder.settings.name, {"encoder": encoder.fingerprint})
    if hosts.is_primary():
        encoder.save(folder / ENCODER_FILE)
    return folder


def _pretrained(
    dataset: Dataset[Images], config: Config, folder: Location
) -> tuple[Encoder, dict[str, list[float]]]:
    done = None
    try:
        encoder = load_encoder(folder / ENCODER_FILE)
        done = encoder, read_json(folder / "curves.json", FORMAT)["curves"]
    except FileNotFoundError:
        pass
    except DamagedError as error:
        log.warning("%s Making it again from the checkpoints.", error)
    if all(hosts.exchange(done is not None)) and done:
        log.info("Reusing the trained encoder in %s.", folder)
        return done
    base, classes = dataset.base, len(dataset.taxonomy.coarse)
    labels = dataset.taxonomy.coarse_labels(base.labels)
    encoder, curves = pretrain(config, base.inputs, labels, classes, folder)
    if hosts.is_primary():
        write_json(folder / "curves.json", {"format": FORMAT, "curves": curves})
        encoder.save(folder / ENCODER_FILE)
    return encoder, curves
