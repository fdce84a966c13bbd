"""Every constant of finding. `docs/using/find.md` says how they were chosen."""

# Learning what an object is.
RIDGE = 0.3
NO_FIT, FULL_FIT = 0.4, 0.7  # A proposal's target rises from 0 to 1 between these IoUs.
ALIKE = 0.7  # The cosine with a boxed object from which an unboxed proposal is not held against it.

# Choosing among proposals.
THRESHOLD = 0.5  # Of learned objectness: likelier an object than not.
NMS_IOU = 0.4
SHARE_OF_BEST, LEAST_FIT = 0.3, 0.01  # Of the probability that a box shows the words.
CROWD = 3  # A box around this many others, that are together this much likelier, is their group.

# Tiles. Sizes are shares of the side that the detector sees, of which a patch is 1/24.
TOO_SMALL, USUAL_SIZE = 0.065, 0.1
HINT, FEWEST_HINTS = 0.4, 8  # The share of the threshold at which proposals show a crowd's size.
