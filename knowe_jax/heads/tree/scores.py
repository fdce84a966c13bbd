"""From a feature to the probability of each class."""

import functools

import jax
import jax.numpy as jnp

from knowe_jax.heads.tree.calibration import Calibration
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.host_axes import HostAxes
from knowe_jax.heads.tree.naming import Naming
from knowe_jax.heads.tree.scorer import Hosts, Prototypes, Scorer
from knowe_jax.numerics import MASKED, Array, exact_product, segment_logsumexp, unit
from knowe_jax.taxonomy import NO_PARENT


@functools.partial(jax.jit, static_argnames="doubts")
def scores(
    scorer: Scorer, features: Array, caution: float, complete: bool, doubts: bool = True
) -> tuple[jax.Array, jax.Array]:
    """Map features [n, dim] to log probabilities [n, capacity] and familiarities [n]."""
    points, seen, naming = unit(features), scorer.prototypes, scorer.naming
    odds = jnp.where(complete, MASKED, caution)
    logits, familiarity = jnp.zeros((1, len(scorer.parents))), jnp.array(MASKED)
    if seen:
        logits, best = _by_photos(seen, points, len(scorer.parents))
        familiarity = best[:, 0] / seen.calibration.limit - 1
    by_photos = logits
    if naming:
        products = exact_product(points, naming.vectors.T)
        fits, logits = products + naming.biases, logits + naming.weight * products + naming.offsets
        if seen:
            unseen = _by_name_alone(
                scorer, naming, logits, fits, _strangeness(seen.calibration, best)
            )
        logits = jnp.where(naming.is_name_only, unseen if seen else fits, logits)
        vouched = jnp.max(products + naming.familiar_offsets, 1) / (2 * CONSTANTS.name_slack)
        familiarity = jnp.maximum(familiarity, vouched)
    logits = jnp.where(scorer.is_answer, logits, MASKED)
    if scorer.hosts:
        logits = _shared_out(scorer.hosts, logits, odds)
        if scorer.axes:
            logits = _shared_anew(scorer.hosts, scorer.axes, logits, by_photos, points)
    if seen and doubts:
        logits = _with_doubt(scorer, logits, _doubt(seen.calibration, best) + odds)
    return jnp.maximum(jax.nn.log_softmax(logits), MASKED), familiarity


def _by_photos(seen: Prototypes, points: jax.Array, capacity: int) -> tuple[jax.Array, jax.Array]:
    """Return log odds [n, capacity] against the best centroid, and its cosine [n, 1].

    That is below the limit, whatever it was, for a photo out of every centroid's reach.
    """
    whitened = exact_product(points - seen.centre, seen.whitening)
    squares, products = (
        jnp.sum(whitened**2, 1, keepdims=True),
        exact_product(whitened, seen.points.T),
    )
    cosines = (products + seen.heights) / jnp.sqrt(squares + seen.lift)
    best = jnp.max(jnp.where(seen.log_shares > MASKED / 2, cosines, -1), 1, keepdims=True)
    # A photo from a shop is far from all those of a studio, which crowds its cosines together.
    usual = CONSTANTS.studio_cosine
    stretch = usual / jnp.clip(best, usual / CONSTANTS.most_stretch, usual)
    stretch = jnp.where(seen.calibration.vouched > 0, stretch, 1)
    logits = seen.calibration.sharpness * stretch * (cosines - best) + seen.log_shares
    # A cosine overlooks how far off a photo is, and is all the same to a class at the centre.
    distances = squares + seen.squares - 2 * seen.lengths * products
    beyond = jnp.min(distances / seen.reaches, 1, keepdims=True)
    best = jnp.minimum(best, seen.calibration.limit / beyond.clip(1e-6, CONSTANTS.most_beyond))
    if not len(seen.owners):
        return logits, best
    further = segment_logsumexp(logits[:, capacity:], seen.owners, capacity)
    return jnp.logaddexp(logits[:, :capacity], further), best


def _strangeness(usual: Calibration, best: jax.Array) -> jax.Array:
    """Return [n, 1]: the log odds that a photo is of no photographed class, by its best cosine."""
    known, deviation = usual.known, usual.deviation
    stranger = jnp.maximum(usual.stranger, usual.limit)  # Any that are further off are unfamiliar.
    if_measured = (known - stranger) / deviation**2 * ((known + stranger) / 2 - best)
    if_measured = jnp.maximum(if_measured, 0)  # A sibling may look just the same.
    guessed = (stranger - best) / deviation
    return jnp.where(usual.measured > 0, if_measured - CONSTANTS.photos_first, guessed)


def _by_name_alone(
    scorer: Scorer, naming: Naming, logits: jax.Array, fits: jax.Array, strangeness: jax.Array
) -> jax.Array:
    """Return logits [n, capacity] for the classes without photos. Their fits rank them.

    Between the best of them and the best photographed class, the names have their weight's share
    of the say. The photos have the rest: as much as for its host, or for any stranger.
    """
    rival = jnp.max(logits, 1, keepdims=True)
    rival_fit = jnp.sum(jax.nn.softmax(logits) * fits, 1, keepdims=True)
    best_fit = jnp.max(jnp.where(naming.is_name_only, fits, MASKED), 1, keepdims=True)
    by_names, by_photos = rival + best_fit - rival_fit, rival + strangeness
    if hosts := scorer.hosts:
        of_hosts = logits[:, hosts.columns][:, hosts.homes]
        by_photos = jnp.where(hosts.is_hosted, of_hosts, by_photos)
    return fits - best_fit + naming.weight * by_names + (1 - naming.weight) * by_photos


def _shared_out(hosts: Hosts, own: jax.Array, caution: jax.Array) -> jax.Array:
    """A host competes for its whole branch. Its children and "kind unknown" then share that."""
    columns, homes, above = hosts.columns, hosts.homes, hosts.above
    log_unknown = hosts.log_unknown + caution
    is_leaf = hosts.is_hosted & ~hosts.is_host
    below = leaves = segment_logsumexp(jnp.where(is_leaf, own, MASKED), homes, len(columns))
    of_hosts = own[:, columns]
    for _ in range(hosts.levels - 1):  # Each pass settles the hosts of one more level.
        branches = jnp.logaddexp(of_hosts, below - hosts.log_sizes)
        nested = jnp.where(hosts.is_nested, branches, MASKED)
        below = jnp.logaddexp(leaves, segment_logsumexp(nested, above, len(columns)))
    branches = jnp.logaddexp(of_hosts, below - hosts.log_sizes)
    gains = own_gains = branches - jnp.logaddexp(of_hosts + log_unknown, below)
    for _ in range(hosts.levels - 1):
        gains = own_gains + jnp.where(hosts.is_nested, gains[:, above], 0)
    gains = jnp.where(is_leaf | hosts.is_host, gains[:, homes], 0)
    return own + gains + jnp.where(hosts.is_host, log_unknown[homes], 0)


def _shared_anew(
    hosts: Hosts, axes: HostAxes, logits: jax.Array, by_photos: jax.Array, points: jax.Array
) -> jax.Array:
    """Give large hosts' axes their say. A host and its children keep what they have together."""
    by_cosines = by_photos - by_photos[:, hosts.columns][:, hosts.homes]
    by_axes = exact_product(points, axes.slopes.T) + axes.biases
    moved = logits + jnp.where(axes.weights > 0, axes.weights * (by_axes - by_cosines), 0)
    is_member = hosts.is_hosted | hosts.is_host
    before, after = (
        segment_logsumexp(jnp.where(is_member, x, MASKED), hosts.homes, len(hosts.columns))
        for x in (logits, moved)
    )
    return moved + jnp.where(is_member, (before - after)[:, hosts.homes], 0)


def _doubt(usual: Calibration, best: jax.Array) -> jax.Array:
    """Return [n, 1]: the log odds that a photo is of an untaught class, and not of its best.

    Most siblings cannot be told from poor photos of the class. So as far up as their cosines
    reach, the odds are those of the prior. They are nearly even for a photo that is unfamiliar.
    """
    reach = jnp.maximum(
        usual.stranger + CONSTANTS.above_strangers * usual.deviation,
        usual.known - CONSTANTS.below_known * usual.deviation,
    )
    sibling, unfamiliar = (
        jax.nn.log_sigmoid(CONSTANTS.steepness * (bound - best) / usual.deviation)
        for bound in (reach, usual.limit)
    )
    return jnp.maximum(
        sibling + jnp.log(CONSTANTS.untaught), unfamiliar + CONSTANTS.unfamiliar_odds
    )


def _with_doubt(scorer: Scorer, logits: jax.Array, doubt: jax.Array) -> jax.Array:
    """See that the log odds against the best photographed class are at least `doubt` [n, 1].

    What is lacking goes to its parent's "kind unknown" or, at the top level, to the other classes
    alike. None of those may overtake it.
    """
    own = jnp.where(scorer.naming.is_name_only, MASKED, logits) if scorer.naming else logits
    best, total = jnp.max(own, 1, keepdims=True), jax.nn.logsumexp(logits, 1, keepdims=True)
    is_best = own >= best - 1e-4  # XLA may compute `own` twice, and round the two differently.
    parent = jnp.max(jnp.where(is_best, scorer.parents, NO_PARENT), 1, keepdims=True)
    doubt = jnp.where(parent == NO_PARENT, jnp.minimum(doubt, CONSTANTS.unfamiliar_odds), doubt)
    lacking = jnp.exp(best - total) * (1 + jnp.exp(doubt)) - 1
    lacking = jnp.where(lacking > 0, jnp.log(jnp.maximum(lacking, 1e-30)) + total, MASKED)
    each = lacking - jnp.log(jnp.maximum(scorer.is_answer.sum() - 1, 1))
    evenly = jnp.where((logits > MASKED / 2) & ~is_best, each, MASKED)
    to_parent = jnp.where(jnp.arange(logits.shape[1]) == parent, lacking, MASKED)
    return jnp.logaddexp(logits, jnp.where(parent == NO_PARENT, evenly, to_parent))
