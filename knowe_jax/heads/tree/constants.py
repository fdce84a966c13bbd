"""Every constant of the head. `benchmarks/domains.py --choose` holds them against its domains."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Attributes:
    photos_per_centroid, most_centroids: how finely a class's photos are summed. No centroid has
        under half as many, since their mean would be close to a photo's features.
    burst_distance: photos nearer than this cosine distance are partly one photo,
    burst_share: or than this share of the variance of all photos, if that is less.
    burst_dimensions: with fewer, different rows are that near by chance, so it shrinks further.
    ridge: a sphere that is added to the scatter, as a share of one photo's variance.
    lift: how far above the centre cosines are seen from, as a share of the photos' variance.
        Seen from the centre itself, a class that lies there would have no direction.
    lone_sharpness: log odds for each unit of cosine and of log classes, where none is measured.
    lone_cosine: that of a photo with its class, where none is measured.
    most_spread: how much more photos vary towards rival classes than the pooled scatter says.
    deviation: of a photo's best cosine, over the root of the usual one.
    photos_first: log odds for a photographed class against one that has only a useless name.
    name_slack: the log odds below a name's usual fit at which a photo is unfamiliar.
    untaught: the prior odds that a photo is of an untaught sibling of its best class.
    untaught_kinds: the weight of "kind unknown" against one child, if nothing else is taught.
    """

    photos_per_centroid: int = 6
    most_centroids: int = 48
    burst_distance: float = 0.03
    burst_share: float = 0.2
    burst_dimensions: int = 32
    ridge: float = 0.2
    lift: float = 0.2
    lone_sharpness: float = 4.6
    lone_cosine: float = 0.38
    most_spread: float = 2.4
    deviation: float = 0.13
    photos_first: float = 2.0
    name_slack: float = 6.0
    untaught: float = 0.12
    untaught_kinds: float = 2.0


CONSTANTS = Constants()
