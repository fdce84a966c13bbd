"""How many of a parent's children are still untaught.

A parent is the mean of its children. So the offsets of K children sum to zero, and the cosine of
two of them is on average −1 / (K − 1). One parent gives weak evidence of
its K, so the prior over K is learned from all parents together.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from knowe_jax.heads.parent_first.children import Children, Gate
from knowe_jax.numerics import MASKED, Array

_SIZES = np.r_[1:12, np.geomspace(12, 2**20, 52).round()].astype(np.float32)
_PREVIOUS = np.r_[0, _SIZES[:-1]].astype(np.float32)
# Log-logistic with a median of 4 children. One parent in twelve has over ten.
_PRIOR = np.diff(np.r_[0, 1 / (1 + (4 / (_SIZES.astype(float) + 0.5)) ** 2.5)]).astype(np.float32)
_ONLY_CHILD = 0.04  # The least prior weight of K = 1.
_ROUNDS = 12
_PRIOR_ALIGNMENT = 0.3
_PRODUCT_NOISE = 0.3  # The standard deviation of the alignment of two unrelated offsets.
_ALIGNMENT_SPREAD = 0.3  # Between children, as a share of the usual alignment.
_LEAST_DOUBT = 0.01  # New products do appear.


class Untaught(NamedTuple):
    """For each parent, the chance that any child is untaught, and the log of how many if so."""

    chance: jax.Array
    log_count: jax.Array


def taught_counts(children: Children, parents: int) -> jax.Array:
    """Return [parents]. Guests do not count: they were not among any parent's images."""
    is_own = (children.shots > 0) & ~children.is_guest
    return jax.ops.segment_sum(is_own.astype(jnp.float32), children.host, parents)


def told(children: Children, totals: Array) -> Untaught:
    """From the true numbers of children, [parents]."""
    left = totals - taught_counts(children, len(totals))
    return Untaught(jnp.where(left > 0, 1.0, 0.0), jnp.log(jnp.maximum(left, 1)))


def estimated(children: Children, parents: int, gate: Gate) -> Untaught:
    taught = taught_counts(children, parents)[:, None]
    # The first size that can hold the taught children stands for "all are taught".
    left = jnp.where(taught > _PREVIOUS, 0, _SIZES - taught)
    log_likelihood = _log_likelihood(children, taught, taught + left, gate)
    log_likelihood = jnp.where(taught > _SIZES, MASKED, log_likelihood)

    def refined(_: int, posterior: jax.Array) -> jax.Array:
        votes = posterior * (taught > 0)
        prior = _PRIOR + jnp.maximum(votes.sum(0) - votes, 0)
        # Large families elsewhere are no reason to doubt an only child.
        prior = prior.at[:, 0].max(_ONLY_CHILD * prior.sum(1))
        return jax.nn.softmax(jnp.log(prior) + log_likelihood)

    # Unrolled, the rounds would take longer to compile than a run's sessions take.
    first = jax.nn.softmax(jnp.log(_PRIOR) + log_likelihood)
    posterior = jax.lax.fori_loop(0, _ROUNDS, refined, first)

    open_sizes = jnp.where(left > 0, posterior + 1e-6 * _PRIOR, 0)
    chance = open_sizes.sum(1)
    log_count = jnp.sum(open_sizes * jnp.log(jnp.maximum(left, 1)), 1) / chance
    # A child taught from all of its parent's images, and no others, is the whole parent.
    is_whole = (children.shots > 0) & ~children.is_guest & ~children.direction.any(1)
    chance *= jax.ops.segment_sum(is_whole.astype(jnp.int32), children.host, parents) == 0
    return Untaught(jnp.clip(chance, _LEAST_DOUBT, 1), log_count)


def _log_likelihood(
    children: Children, taught: jax.Array, sizes: jax.Array, gate: Gate
) -> jax.Array:
    """Return [parents, sizes], for taught counts [parents, 1] and family sizes [parents, sizes]."""
    is_own = (children.shots > 0) & ~children.is_guest

    def total(values: Array) -> jax.Array:
        values = values.reshape(len(is_own), -1) * is_own[:, None]
        return jax.ops.segment_sum(values, children.host, len(taught))

    pairs = jnp.maximum(taught * (taught - 1), 1)
    cosine = (jnp.sum(total(children.direction) ** 2, 1, keepdims=True) - taught) / pairs
    # Noise turns directions away from the true ones, which draws their cosines towards zero.
    signal = gate.clarity * children.shots * children.likely_coherence(gate)
    fidelity = total(signal / (signal + 1 - children.likely_coherence(gate))) / jnp.maximum(
        taught, 1
    )
    expected = -fidelity / jnp.maximum(sizes - 1, 1)
    of_siblings = _log_student((cosine - expected) / (gate.scatter * jnp.sqrt(2 / pairs)))

    # A lone taught child that lies along none of its parent's axes is likely the only one.
    shots, usual = total(children.shots), children.usual(children.alignment, _PRIOR_ALIGNMENT)
    noise = _PRODUCT_NOISE * jnp.sqrt(2 / jnp.maximum(shots * (shots - 1), 1))
    spread = jnp.hypot(noise, _ALIGNMENT_SPREAD * usual * (sizes > 1))
    gap = jnp.clip(total(children.alignment), 0, usual) - usual * (sizes > 1)
    of_lone = jnp.where(sizes > 1, -((gap / spread) ** 2) / 2, _log_student(gap / spread))
    # With no axes to lie along, there is no evidence either way.
    of_lone = jnp.where(total(children.alignment) != 0, of_lone - jnp.log(spread), 0)
    return jnp.where(taught > 1, of_siblings, of_lone)


def _log_student(deviation: jax.Array) -> jax.Array:
    """Student's t with six degrees of freedom: children differ in size, so the tails are wide."""
    return -3.5 * jnp.log1p(deviation**2 / 6)
