"""Every constant of the head, but for guards against rounding and the sizes of blocks and samples.

`benchmarks/domains.py` holds them against its domains: `--choose` tries other values, and
`--ablate` switches off each mechanism.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """What is kept:
        photos_per_centroid, most_centroids: how finely a class's photos are summed.
        fewest_photos: of a centroid among others, whose mean must not be a photo's features.
        most_directions: of all classes' parts of the scatter, shared out by their sizes.
        fewest_directions: a class whose share is smaller keeps none, since it is not missed.
        withheld_directions: how many of each class's are never kept, to hide its photos.
        burst_distance: photos nearer than this cosine distance are partly one photo,
        burst_share: or than this share of the variance of all photos, if that is less.
        burst_dimensions: with fewer, different rows are that near by chance, so it shrinks further.

    The space:
        standardising: how far features are scaled towards equal variances, from 0 to 1.
        least_variance: what is added to each of those, as a share of their mean.
        ridge: a sphere that is added to the scatter, as a share of one photo's variance.
        sphere_margin: a scatter whose shrinkage is this far under 1 counts in full,
        least_shaped: and none for less than the square of this.
        lone_ridge: the weight in the ridge of the offset of a class of one photo.
        lift: how far above the centre cosines are seen from, as a share of the photos' variance.
            Seen from the centre itself, a class that lies there would have no direction.
        least_signal: the share of the means' variance that is never put down to noise.
        attenuation: how much of Spearman's correction is made, from 0 to 1.
        centroid_prior: a centroid of so many photos is drawn half way to its class's mean.

    Measuring itself:
        most_rivals: the nearest classes that a stand-in is held against.
        most_spread: how much more photos vary towards rival classes than the pooled scatter says.
        spread_growth: the power of the number of rivals by which it gets there.
        tails: the power of an exponential variable that scales each stand-in. Laplace's is a half.
        lone_sharpness: log odds for each unit of cosine and of log classes, where none is measured.
        lone_cosine: that of a photo with its class, where none is measured.

    Names:
        trust_power: names weigh as this power of the trust in them.
        name_overlap: the share of `lone_sharpness` that good names take over.
        name_slack: the log odds below a name's usual fit at which a photo is unfamiliar.
        code_slack: those below it to which a name that does not fit its own photos is raised.
        lone_typical: how far a name's fit with a class's only photo is drawn to the usual one.
        vouching_trust: above this, the name of a class of one photo can make a photo familiar.
        studio_cosine, most_stretch: where it can, cosines are stretched until the best is the
            first, by no more than the second.
        photos_first: log odds for a photographed class against one that has only a useless name.

    Parents:
        host_scatter: the weight of a host's scatter, once its children have their own.
        enough_freedom: the photos beyond its first from which a child has that.
        turning: how far a child's offset turns towards the spread of its host's centroids.
        other_photos: how many photos the usual variance counts for, beside a family's own.
        other_families: how many times its own evidence the mean of all families' counts for.
        noise_margin: a factor on the whitened noise of means, which is only estimated.
        untaught_kinds: the weight of "kind unknown" against one child, if nothing else is taught.
        least_unknown: the same, if all is taught.
        untaught_focus: the power of its squared distance from the children that a centroid weighs.
        host_worth: how far a host with many more photos than its children outweighs them.
        large_host: the share of the photos that fill its centroids from which a host's axes count,
        axis_say: and the most say that they have beside the cosines.
        axis_noise: an axis with this share of the mean variance is trusted by half.
        axis_slope: a child's log odds for each of its host's deviations towards it. They are even
        axis_threshold, axis_margin: at this share of the way to the child, less this many.

    Doubt, mostly in deviations:
        deviation: of a photo's best cosine, over the root of the usual one.
        limit_deviations, limit_gap: a photo is unfamiliar so far below the usual cosine, and this
            share of the way from that to a stranger's further.
        farthest: or at so many times the usual squared distance from every centroid.
        narrow_farthest: the same up to 64 features, whose distances vary more. It fades by 256.
        lone_farthest: with no class measured, times that between nearest classes, in wide features.
        most_beyond: distance alone divides the limit by no more, since a sibling may be far too.
        untaught: the prior odds that a photo is of an untaught sibling of its best class.
        above_strangers, below_known: siblings' cosines reach the higher of these two.
        steepness: the log odds for each deviation by which doubt fades above its bounds.
        unfamiliar_odds: the log odds against an unfamiliar photo's best class, just under even.
    """

    photos_per_centroid: int = 6
    most_centroids: int = 48
    fewest_photos: int = 3
    most_directions: int = 1024
    fewest_directions: int = 4
    withheld_directions: int = 2
    burst_distance: float = 0.03
    burst_share: float = 0.2
    burst_dimensions: int = 32

    standardising: float = 0.5
    least_variance: float = 0.2
    ridge: float = 0.2
    sphere_margin: float = 0.3
    least_shaped: float = 0.15
    lone_ridge: float = 1.0
    lift: float = 0.2
    least_signal: float = 0.2
    attenuation: float = 1.0
    centroid_prior: float = 6.0

    most_rivals: int = 24
    most_spread: float = 2.4
    spread_growth: float = 1 / 3
    tails: float = 0.5
    lone_sharpness: float = 4.6
    lone_cosine: float = 0.38

    trust_power: float = 2.0
    name_overlap: float = 0.5
    name_slack: float = 6.0
    code_slack: float = 3.0
    lone_typical: float = 0.5
    vouching_trust: float = 0.5
    studio_cosine: float = 0.5
    most_stretch: float = 2.5
    photos_first: float = 2.0

    host_scatter: float = 0.1
    enough_freedom: float = 4.0
    turning: float = 1.0
    other_photos: float = 4.0
    other_families: float = 3.0
    noise_margin: float = 1.1
    untaught_kinds: float = 3.5
    least_unknown: float = 1e-4
    untaught_focus: float = 2.0
    host_worth: float = 1.0
    large_host: float = 0.75
    axis_say: float = 0.75
    axis_noise: float = 0.3
    axis_slope: float = 2.2
    axis_threshold: float = 0.36
    axis_margin: float = 0.2

    deviation: float = 0.13
    limit_deviations: float = 2.2
    limit_gap: float = 1 / 6
    farthest: float = 1.9
    narrow_farthest: float = 4.0
    lone_farthest: float = 3.5
    most_beyond: float = 1.3
    untaught: float = 0.12
    above_strangers: float = 1.4
    below_known: float = 0.5
    steepness: float = 8.0
    unfamiliar_odds: float = -0.1


CONSTANTS = Constants()
