"""Every constant of finding.

`benchmarks/find.py --choose` cross-validates nine of them by domain, at two thirds and one and a
half times their values. None gains over 0.7 points of AP on average. Those that define the stored
sums were not varied.

Those of the sums cannot change without a new format of models.
"""

# The sums of the patches.
SURROUND = 1.3  # A box's outer ring reaches this far, and half a patch more.
DRAWS = 1000  # Boxes near the objects of a photo, and as many anywhere.
PATCH_FIT = 0.35, 0.75  # A drawn box's target rises from 0 to 1 between these IoUs.
PATCH_ALIKE = 0.6  # Of the way from the ground to an object: a box so like one is left out.
HALVES = (0.15, 0.05, 0.85, 0.5), (0.15, 0.5, 0.85, 0.95)  # Of a box, less its edges.

# The sums of the proposals.
PROPOSAL_FIT = 0.4, 0.7
PROPOSAL_ALIKE = 0.7  # A cosine with a boxed object.
NEAR = 0.3, 0.5  # A proposal is of an object from this IoU, and this share of its best one.

PATCH_RIDGE, PROPOSAL_RIDGE, SIDES_RIDGE = 7e-4, 0.3, 20.0

# Anchors. Lengths are in patches.
SHAPE_STEP, SIZE_STEPS = 0.3, (-1, 0, 1)  # Of their logarithms, and around each taught shape.
SMALLEST_SIDE, STRIDE, LEAST_STRIDE = 0.8, 0.2, 0.4
USUAL_SIDE = 2.0  # A lesson zooms until its objects are this large, if the photos allow it.
ZOOMS, PIXELS_PER_TILE = (2, 4, 8), 200

# From candidates to detections. Pairs are for anchors, and for proposals.
LEAST_SCORE = 0.1
NMS_IOU = 0.25, 0.35
PART = 0.35  # A part or a group of a better proposal keeps this share of its score.
PRIOR = 2.0  # How far a proposal's score follows its shift, which is high for any whole object.
VOTING = (0.35, 0.2), (0.5, 0.1)  # The least IoU, and the fall in score that costs a factor of e.

# Choosing by held-out photos. Costs are in tiles, and doubts in boxes.
PROPOSALS_COST, AS_GOOD, ANCHORS_DOUBT = 3.3, 0.05, 0.3
NAMING_DOUBT = 1
USUAL_THRESHOLD, THRESHOLD_DOUBT, SOFTNESS = 0.4, 30, 0.03

# Words.
WORDS_NMS_IOU = 0.4
SHARE_OF_BEST, LEAST_FIT = 0.3, 0.01  # Of the probability that a box shows the words.
LEAST_BEST = 0.02  # With no likelier box, a photo shows nothing of the kind.
WHOLE, LEAST_WHOLE = 0.9, 0.1  # A box of this share of a view fits any words this well.
CROWD = 3  # A box around this many others, that are together this much likelier, is their group.

# Looking closer. Sizes are shares of the side that the detector sees, of which a patch is 1/24.
TOO_SMALL, USUAL_SIZE = 0.065, 0.1
HINT, FEWEST_HINTS = 0.4, 8  # The share of the threshold at which proposals show a crowd's size.
SURE = 0.15  # A score this far above the threshold shows that objects have the taught size.

# Departures from normal photos. Spreads are of the logarithm of a photo's greatest departure.
MOST_NORMAL_ZOOM = 4
NORMAL_RIDGE = 0.03  # Of the mean variance.
WIDE_FLAW = 2.5  # The standard deviation of the blur, in patches.
FLAW_DEVIATIONS = 1.96  # Under a normal law, each of the two maps passes this in 2.5% of photos.
LEAST_SPREAD = 0.05
ODD_DEVIATIONS = 5
