"""The classifier of parents: calibrated logistic regression, linear and on sub-cluster kernels.

It is fitted once, with NumPy, since the number of sub-clusters depends on the data.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from threadpoolctl import threadpool_limits

from knowe_jax.heads.parent_first.clusters import cluster
from knowe_jax.numerics import MASKED, Array, host_unit, pad_rows, unit
from knowe_jax.runtime.parallel import map_ahead, side_by_side

_MOST_CENTROIDS = 1024
_KERNEL_SHARPNESS = 2.0
_LINEAR_SCALE = 0.25
_PENALTY = 0.04
_FOLDS = 5
_ENOUGH_HELD = 1000  # Rows, to calibrate on.
_MANY_ROWS = 20_000  # From here on, so few held rows are not worth a second fit.
_ROWS_AT_ONCE = 1024


@struct.dataclass
class ParentClassifier:
    """Attributes:
    centre: [dim], the mean of all whitened features.
    centroids: [centroids, dim], unit means of sub-clusters. Unused rows have no weight.
    weights: [dim + centroids, parents].
    bias: [parents], `MASKED` for columns that are no parent.
    """

    centre: Array
    centroids: Array
    weights: Array
    bias: Array

    def logits(self, whitened: jax.Array) -> jax.Array:
        """Map [n, dim] to [n, parents]."""
        points = unit(whitened - self.centre)
        kernels = jnp.exp(_KERNEL_SHARPNESS * (points @ self.centroids.T - 1))
        return jnp.concatenate([points, kernels], axis=1) @ self.weights + self.bias


def empty_classifier(dim: int, parents: int, subclusters: int) -> ParentClassifier:
    centroids = max(1, min(_MOST_CENTROIDS, subclusters * parents))
    return ParentClassifier(
        centre=np.zeros(dim, np.float32),
        centroids=np.zeros((centroids, dim), np.float32),
        weights=np.zeros((dim + centroids, parents), np.float32),
        bias=np.full(parents, MASKED, np.float32),
    )


def fit_classifier(
    whitened: np.ndarray, labels: np.ndarray, parents: int, subclusters: int
) -> ParentClassifier:
    """Fit to features [n, dim] and columns [n], and calibrate on rows held out in turn."""
    centre = whitened.mean(0)
    points, random = host_unit(whitened - centre), np.random.default_rng(0)
    columns, classes = np.unique(labels, return_inverse=True)
    each = min(subclusters, _MOST_CENTROIDS // len(columns))
    if len(points) < _MANY_ROWS:
        centroids, weights, bias = _fit(points, classes, each, random)
        sharpness = _sharpness(*_held_out(points, classes, each, random))
    else:
        held = _folds(classes, len(points) // _ENOUGH_HELD, random) == 1
        centroids, weights, bias = fit = _fit(points[~held], classes[~held], each, random)
        sharpness = _sharpness(_logits(points[held], *fit), classes[held])

    fitted = empty_classifier(points.shape[1], parents, subclusters)
    fitted.weights[: len(weights), columns] = sharpness * weights
    fitted.bias[columns] = sharpness * bias
    return replace(fitted, centre=centre, centroids=pad_rows(centroids, len(fitted.centroids)))


def _fit(
    points: np.ndarray, classes: np.ndarray, each: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return centroids [m, dim], weights [dim + m, classes] and biases [classes]."""
    from scipy.linalg import block_diag

    groups = [points[classes == number] for number in range(classes.max() + 1)]
    centroids = np.concatenate([cluster(group, each, random) for group in groups])
    # In this basis the weights' length is the kernel's own norm (Nyström's method).
    values, vectors = np.linalg.eigh(_kernels(centroids, centroids))
    basis = vectors / np.sqrt(np.maximum(values, 0) + 0.01)
    inputs = np.empty((len(points), points.shape[1] + len(basis)), np.float32)

    def fill(rows: slice) -> None:
        inputs[rows] = np.hstack([points[rows], _kernels(points[rows], centroids)])

    side_by_side(fill, _blocks(len(points)))
    mean = inputs.mean(0)
    inputs -= mean
    basis = block_diag(_LINEAR_SCALE * np.eye(points.shape[1]), basis).astype(np.float32)
    with threadpool_limits(1):  # Its blocks are too small to divide, and run side by side instead.
        weights, bias = _logistic_regression(inputs, basis, classes)
    return centroids, weights, bias - mean @ weights


def _kernels(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    return np.exp(_KERNEL_SHARPNESS * (points @ centroids.T - 1))


def _logits(
    points: np.ndarray, centroids: np.ndarray, weights: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    return np.hstack([points, _kernels(points, centroids)]) @ weights + bias


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE)]


def _logistic_regression(
    inputs: np.ndarray, basis: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights [m, classes] for inputs [n, m], penalised in `basis` [m, m], and biases.

    Every class weighs the same: how many photos one has says little of how often it is seen.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    counts = np.bincount(classes)
    shares = (1 / len(counts) / counts[classes]).astype(np.float32)
    penalty, scale = _PENALTY / len(classes), 12.0  # The scale suits L-BFGS's first steps.

    def unpack(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table = flat.reshape(-1, len(counts)).astype(np.float32)
        return basis @ (scale * table[:-1]), table[-1]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = unpack(flat)

        def part(rows: slice) -> tuple[float, np.ndarray]:
            log_odds = log_softmax(inputs[rows] @ weights + bias, axis=1)
            errors, right = np.exp(log_odds), (np.arange(len(log_odds)), classes[rows])
            errors[right] -= 1
            errors *= shares[rows, None]
            gradient = np.vstack([(errors.T @ inputs[rows]).T, errors.sum(0)])
            return -float(shares[rows] @ log_odds[right]), gradient

        own = scale * flat.reshape(-1, len(bias))[:-1]
        loss, gradient = penalty / 2 * float(np.sum(own**2)), np.zeros((len(own) + 1, len(bias)))
        for own_loss, own_gradient in map_ahead(part, _blocks(len(classes))):
            loss, gradient = loss + own_loss, gradient + own_gradient
        gradient[:-1] = scale * (basis.T @ gradient[:-1].astype(np.float32) + penalty * own)
        return loss, gradient.ravel()

    start = np.zeros((inputs.shape[1] + 1) * len(counts))
    options = {"maxiter": 50, "ftol": 1e-5}
    return unpack(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


def _folds(classes: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Deal each class's rows into folds. A class's only row is in none."""
    fold = np.full(len(classes), -1)
    for number in range(classes.max() + 1):
        rows = random.permutation(np.flatnonzero(classes == number))
        fold[rows] = np.arange(len(rows)) % count if len(rows) > 1 else -1
    return fold


def _held_out(
    points: np.ndarray, classes: np.ndarray, each: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the logits [n, classes] and the classes [n] of rows that were held out in turn."""
    fold = _folds(classes, _FOLDS, random)
    logits, truth = [np.zeros((0, classes.max() + 1), np.float32)], [classes[:0]]
    for held in (fold == number for number in range(_FOLDS)):
        if held.any() and sum(map(len, truth)) < _ENOUGH_HELD:
            logits.append(_logits(points[held], *_fit(points[~held], classes[~held], each, random)))
            truth.append(classes[held])
    return np.concatenate(logits), np.concatenate(truth)


def _sharpness(scores: np.ndarray, right: np.ndarray) -> float:
    """Return the factor on held-out logits [n, classes] that best predicts their classes [n]."""
    from scipy.special import log_softmax

    if not len(right):
        return 1.0
    doubt = 1 / (len(right) + 2)  # A flawless small sample must not give certainty.

    def loss(factor: float) -> float:
        log_odds = log_softmax(factor * scores, axis=1)
        return (
            -(1 - doubt) * log_odds[np.arange(len(right)), right].mean() - doubt * log_odds.mean()
        )

    return float(min(np.geomspace(0.25, 4, 41), key=loss))
