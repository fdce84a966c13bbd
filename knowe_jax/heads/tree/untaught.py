"""Whether a parent's own photos show kinds that were never taught, and how many.

If all are taught, the parent's mean is a mixture of its children's, up to noise. Of K children
that spread by B around it, t leave a squared residual of B (1/t − 1/K) / (1 − 1/K). One family says
little, so all share two unknowns: what share of the catalogue is taught, and whether children
were taught from photos that their parents had too, which makes the noise smaller.
"""

from typing import NamedTuple

import numpy as np

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.classes import Classes

ALL_TAUGHT = 0.4  # The prior chance that the whole catalogue is.
LEAST_CHANCE = 0.02  # New products do appear.
PHOTOS_PER_KIND = 22.0  # A parent with fewer for each child, and one more, is unlikely to hide any.
RESIDUAL_SPREAD = 0.4  # The standard deviation of a residual's logarithm.
NOISE_COUNTED = 0.9  # A typical residual is smaller than the mean one.
EXCEPTIONS = 0.2  # The share of families that do not follow the rest.

_UNTAUGHT = np.array([0, 1, 2, 3, 5, 8, 16, 32, 128, 1024])
_SHARES_TAUGHT = np.array([1, 0.85, 0.7, 0.5, 0.3, 0.15, 0.05])
_MOST_FITTED = 16  # More children could be mixed to match any mean, so they get equal shares.
_FLOOR = 0.05  # Keeps the noise and the spread from zero.


class Untaught(NamedTuple):
    """For each column, the chance that it has untaught children, and the log of how many if so."""

    chance: np.ndarray
    log_count: np.ndarray


def estimate_untaught(classes: Classes, variance: float, directions: float) -> Untaught:
    """Take the variance within a class, and the number of directions that it lies in."""
    from scipy.special import logsumexp, softmax

    chance, log_count = np.full(len(classes.counts), LEAST_CHANCE), np.zeros(len(classes.counts))
    parents = [x for x in classes.children if x != NO_PARENT and classes.counts[x]]
    if not parents:
        return Untaught(chance, log_count)
    taught = np.array([len(classes.children[parent]) for parent in parents])
    likelihood = np.stack([_log_likelihood(classes, x, variance, directions) for x in parents], 1)
    # Its axes: shared photos or not, the share taught, the parent, and its untaught children.
    joint = likelihood[:, None] + _log_prior(taught, classes.counts[parents])
    childless = np.sum(classes.is_leaf & (classes.depths == 1))
    shared = logsumexp(joint, axis=3).sum(2) + _log_prior_of_shares(childless)
    posterior = np.einsum("os,ospu->pu", softmax(shared), softmax(joint, axis=3))[:, 1:] + 1e-12
    chance[parents] = np.clip(posterior.sum(1), LEAST_CHANCE, 1)
    log_count[parents] = posterior @ np.log(_UNTAUGHT[1:]) / posterior.sum(1)
    return Untaught(chance, log_count)


def _log_likelihood(
    classes: Classes, parent: int, variance: float, directions: float
) -> np.ndarray:
    """Return [2, numbers untaught], if children were taught from other photos, or the parent's."""
    children = classes.children[parent]
    offsets = (classes.branch_means[children] - classes.means[parent]).astype(float)
    noises, taught = variance / classes.branch_counts[children], len(children)
    weights, fitted = _mixture(offsets)
    mixed = weights**2 @ noises
    # Each fitted share cancels some noise, and in the directions that hold the most.
    residual = max(np.sum((weights @ offsets) ** 2) * (1 + 4 * fitted / directions), _FLOOR * mixed)

    own = np.array([[1], [-1]]) * variance / classes.counts[parent]
    spread = np.mean(np.sum(offsets**2, 1)) - np.maximum(noises.mean() + own, 0)
    missing = _UNTAUGHT / (taught * np.maximum(taught + _UNTAUGHT - 1, 1))
    noise = NOISE_COUNTED * np.maximum(mixed + own, _FLOOR * mixed)
    surprise = np.log(residual / (noise + np.maximum(spread, _FLOOR * variance) * missing))
    surprise[1, 0] = max(surprise[1, 0], 0)  # No residual is too small for a full family.
    return -((surprise / RESIDUAL_SPREAD) ** 2) / 2


def _mixture(offsets: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the shares [t] that best cancel offsets [t, dim], and how many were free."""
    from scipy.optimize import nnls

    if not 1 < len(offsets) <= _MOST_FITTED:
        return np.full(len(offsets), 1 / len(offsets)), 0
    target = np.r_[np.zeros(offsets.shape[1]), 1]
    weights = nnls(np.vstack([offsets.T, np.ones(len(offsets))]), target, maxiter=1000)[0]
    return weights / weights.sum(), len(offsets) - 1


def _log_prior(taught: np.ndarray, photos: np.ndarray) -> np.ndarray:
    """Return [shares, parents, numbers untaught]: negative binomial, as if taught at random."""
    from scipy.special import nbdtr

    edges = (_UNTAUGHT[:-1] + _UNTAUGHT[1:]) // 2
    below = nbdtr(edges, taught[:, None] + 1, _SHARES_TAUGHT[:, None, None])
    prior = np.diff(below, prepend=0, append=1)
    prior = (1 - EXCEPTIONS) * prior + EXCEPTIONS * prior.mean(0)
    prior[..., 1:] *= np.minimum(photos / (taught + 1) / PHOTOS_PER_KIND, 1)[:, None] ** 3
    return np.log(np.maximum(prior / prior.sum(2, keepdims=True), 1e-30))


def _log_prior_of_shares(childless: int) -> np.ndarray:
    """A top-level class without children has none, or three or so that are all untaught."""
    prior = np.full(len(_SHARES_TAUGHT), (1 - ALL_TAUGHT) / (len(_SHARES_TAUGHT) - 1))
    prior[0] = ALL_TAUGHT
    none_taught = EXCEPTIONS + (1 - EXCEPTIONS) * (1 - _SHARES_TAUGHT) ** 3
    return np.log(prior) + childless * np.log(none_taught)
