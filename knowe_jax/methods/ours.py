"""The methods that are in neither paper."""

from knowe_jax.config.schema import HeadConfig
from knowe_jax.heads.coarse_only import CoarseOnly
from knowe_jax.heads.gradient.head import Columns
from knowe_jax.heads.gradient.plasticity import Plasticity
from knowe_jax.heads.gradient.scores import Dot
from knowe_jax.heads.parent_first.head import ParentFirst
from knowe_jax.heads.tree.head import Tree
from knowe_jax.methods.knowe import gradient_head


def tree(config: HeadConfig) -> Tree:
    """Cosines with class means, from sums alone, in a tree: `docs/reproducing/tree.md`."""
    return Tree(config.tree)


def parent_first(config: HeadConfig) -> ParentFirst:
    """P(parent) × P(a taught child, or none | parent): `docs/reproducing/parent-first.md`."""
    return ParentFirst(config.parent_first, closed=False)


def parent_first_closed(config: HeadConfig) -> ParentFirst:
    """`parent_first`, told how many children each parent has."""
    return ParentFirst(config.parent_first, closed=True)


def coarse_only(config: HeadConfig) -> CoarseOnly[Columns]:
    """The baselines' linear coarse head, which never learns a fine class: the floor."""
    return CoarseOnly(gradient_head(config, Dot(), Plasticity.NEW_ONLY))
