"""What the classes' names say, and how far the photos bear them out.

A name's fit with a photo is the encoder's own log odds that the two belong together.
"""

from typing import NamedTuple

import numpy as np

from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.grouping import spaced_rows
from knowe_jax.heads.tree.texts import Texts
from knowe_jax.numerics import MASKED, host_log_softmax


class Naming(NamedTuple):
    """Each array has a row for each column.

    Attributes:
        weight: from 0 to 1, what names count for beside photos.
        vectors: [capacity, dim], whose products with a unit feature the next ones take.
        biases: turn them into fits.
        offsets: turn them, times `weight`, into log odds between photographed classes.
        familiar_offsets: bring them to zero where a name stops making a photo familiar.
        is_name_only: whether a class is known by its name alone.
    """

    weight: float
    vectors: np.ndarray
    biases: np.ndarray
    offsets: np.ndarray
    familiar_offsets: np.ndarray
    is_name_only: np.ndarray

    @property
    def vouches_for_photos(self) -> bool:
        return bool(np.any(self.familiar_offsets[~self.is_name_only] > MASKED / 2))


def fit_naming(classes: Classes, texts: Texts) -> Naming:
    vectors, biases = texts.vectors[:, :-1], texts.vectors[:, -1]
    is_read, is_plain = vectors.any(1), classes.is_plain
    is_parent = np.isin(np.arange(len(vectors)), classes.sums.parents)
    is_name_only = texts.listed & ~is_parent & ~classes.has_photos
    centre = classes.means.sum(0) / max(classes.has_photos.sum(), 1)
    at_centre, at_own = (
        vectors @ centre.astype(np.float32),
        np.einsum("kd,kd->k", vectors, classes.means),
    )
    judged = np.flatnonzero(is_plain & is_read)
    trust = _trust(classes.means, vectors, -at_centre / 2, judged, np.flatnonzero(is_name_only))
    # What names get right, photos mostly do too, and what they get wrong is new.
    weight = trust**CONSTANTS.trust_power

    usual = np.mean((at_own + biases)[judged].tolist() or [0])
    # A class whose name does not fit its own photos, such as a code, must not lose them for that.
    lacking = np.maximum(usual - CONSTANTS.code_slack - at_own - biases, 0) * classes.has_photos
    # One photo does not show how its class varies, and may be a studio's.
    typical = np.mean(at_own[judged].tolist() or [0])
    at_own = np.where(
        classes.is_lone & is_read, at_own + CONSTANTS.lone_typical * (typical - at_own), at_own
    )
    vouches = is_name_only | (classes.is_lone & is_read & (trust > CONSTANTS.vouching_trust))
    return Naming(
        weight,
        vectors,
        biases + lacking,
        # As in a linear discriminant, a name is read from half way between centre and class.
        -weight * (at_centre + at_own) / 2,
        np.where(vouches, biases - trust * usual + CONSTANTS.name_slack, MASKED),
        is_name_only,
    )


def _trust(
    means: np.ndarray,
    vectors: np.ndarray,
    offsets: np.ndarray,
    judged: np.ndarray,
    rivals: np.ndarray,
) -> float:
    """The factor, from 0 to 1, by which names alone best tell the `judged` classes' means.

    It is a posterior mean, so that a few classes prove little.
    """
    if not len(judged):
        return 0.0
    sample, rivals = spaced_rows(means, judged), np.r_[judged, rivals]
    fits = means[sample] @ vectors[rivals].T + offsets[rivals]
    own, factors = np.searchsorted(judged, sample), np.linspace(0, 1, 21, dtype=np.float32)
    likelihoods = [host_log_softmax(x * fits)[np.arange(len(own)), own].sum() for x in factors]
    return float(np.exp(host_log_softmax(np.array(likelihoods))) @ factors)
