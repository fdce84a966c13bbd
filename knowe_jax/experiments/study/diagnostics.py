"""The study's three causes of lost accuracy: changed weights, interference and projection drift."""

import numpy as np

from knowe_jax.config.schema import Config
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Embeddings, Images
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.embed import embed, prepared
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.experiments.study.scenarios import Scenario, Tasks
from knowe_jax.heads import teaching
from knowe_jax.methods.catalogue import build_method
from knowe_jax.methods.finetune import FineTune
from knowe_jax.numerics import all_finite, host_unit, key_for, mean_angle
from knowe_jax.runtime.progress import Progress
from knowe_jax.storage.files import Json
from knowe_jax.taxonomy import NO_PARENT

_MOST_CLASSES = 100  # In a matrix of angles.
_MOST_FEATURES = 2000
_MOST_DRIFT_TASKS = 10
_DRIFT_PROBES = 200


def first_tasks(scenario: Scenario, tasks: Tasks) -> np.ndarray:
    """Return, for each class, the first task that has it."""
    return _presence(scenario, tasks).argmax(0)


def shown_classes(scenario: Scenario, tasks: Tasks) -> np.ndarray:
    """Return the classes in the order of their arrival; of very many, an even sample."""
    order = np.argsort(first_tasks(scenario, tasks), kind="stable")
    return order[:: -(-len(order) // _MOST_CLASSES)]


def diagnose(
    params: list[dict[str, np.ndarray]], scenario: Scenario, tasks: Tasks, test: Split[Embeddings]
) -> dict[str, np.ndarray]:
    """Measure a head from its parameters at the start and after each task.

    Returns:
        Arrays over `shown_classes`: `norms` and any `biases`, `changes` [tasks, classes], and in
        degrees `column_angles` and `feature_angles` [true class, column]. Also `stray_change`, the
        percentage of all change of columns that came in a task without their class.
    """
    shown, weights = shown_classes(scenario, tasks), np.stack([x["weights"] for x in params])
    changes = np.linalg.norm(np.diff(weights, axis=0), axis=1)
    columns = host_unit(weights[-1].T[shown])
    per_class, feature_angles = max(1, _MOST_FEATURES // len(shown)), []
    for label in shown:
        own = host_unit(test.inputs.rows[np.flatnonzero(test.labels == label)[:per_class]])
        feature_angles.append(_degrees(own @ columns.T).mean(0) if len(own) else shown * np.nan)
    stray = changes[~_presence(scenario, tasks)].sum() / max(changes.sum(), 1e-30)
    return {
        "norms": np.linalg.norm(weights[-1], axis=0)[shown],
        "changes": changes[:, shown],
        "column_angles": _degrees(columns @ columns.T),
        "feature_angles": np.array(feature_angles),
        "stray_change": np.array(100 * stray),
    } | ({"biases": params[-1]["bias"][shown]} if "bias" in params[-1] else {})


def projection_drift(
    encoder: Encoder, images: Dataset[Images], scenario: Scenario, config: Config, seed: int
) -> Json:
    """Run `finetune` over the first tasks of one order, on a few images of each.

    Returns:
        `angles`: after each task but the first, how far the test features of earlier classes have
        turned since their own first task, in degrees. `between_classes`: for scale, the mean
        angle between features of different classes before any tuning.
    """
    settings, random = config.study, np.random.default_rng(seed)
    rate = {"head.learning_rate": settings.linear_rate}
    learner = build_method("finetune", config.updated(rate)).learner
    assert isinstance(learner, FineTune)
    tasks = scenario.tasks(seed)
    arrival, tasks = first_tasks(scenario, tasks)[scenario.test_labels], tasks[:_MOST_DRIFT_TASKS]
    probes = random.permutation(np.flatnonzero(arrival < len(tasks)))[:_DRIFT_PROBES]
    pictures, arrival = images.test.inputs.rows[probes], arrival[probes]
    anchors = embed(encoder, pictures, open_picture)
    different = np.not_equal.outer(scenario.test_labels[probes], scenario.test_labels[probes])
    between = _degrees(host_unit(anchors) @ host_unit(anchors).T)[different]

    parents, angles = np.full(len(scenario.classes), NO_PARENT), []
    state = teaching.empty_state(learner.head, anchors.shape[1], len(parents), seed)
    with Progress("Projection drift", len(tasks), "tasks") as progress:
        for number, rows in enumerate(tasks):
            rows = np.resize(random.permutation(rows), settings.drift_images)
            pixels = prepared(encoder, images.train.inputs.rows[rows], open_picture)
            lesson = teaching.image_lesson(pixels, scenario.train_labels[rows], parents)
            encoder, state = learner.learn(encoder, state, lesson, key_for(seed, number))
            now, old = embed(encoder, pictures, open_picture), arrival < number
            if not all_finite(now):
                break
            angles.append(mean_angle(anchors[old], now[old]) if old.any() else None)
            anchors[arrival == number] = now[arrival == number]
            progress.advance()
    return {
        "angles": angles[1:],
        "between_classes": float(between.mean()) if len(between) else None,
    }


def _presence(scenario: Scenario, tasks: Tasks) -> np.ndarray:
    """Return [tasks, classes]: whether a task has a class."""
    classes = np.arange(len(scenario.classes))
    return np.array([np.isin(classes, scenario.train_labels[rows]) for rows in tasks])


def _degrees(cosines: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(cosines.clip(-1, 1)))
