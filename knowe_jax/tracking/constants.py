"""Every constant of tracking. `docs/using/count.md` gives the method and how they were chosen."""

# Frames are followed in grey, at this longer side and rate at most.
GREY_SIDE, MOST_RATE = 640, 32

# When to run the detector. Distances are shares of the frame's sides.
CHANGE, CHANGED_PART = 8, 1 / 4  # Grey levels, on average over this share of an object's side.
LOOKS = 3  # At whatever crosses the frame.
UNKNOWN_SIDE = 0.03  # Of objects, if none were boxed.
LONGEST_GAP = 2.0  # Seconds.
UNKNOWN_SPEED = 2 / 3  # A second. It is assumed of a change that is no movement.
CELLS = 4  # Along each side.

# Template matching.
TEMPLATE, LEAST_TEMPLATE = 24, 20  # Its side in samples, and the least in pixels.
LOCK = 0.65  # The least normalised cross-correlation.
INERTIA = 0.3  # Seconds over which a velocity is averaged.

# From detections to tracks. A strength is a score over the detector's threshold.
LEAST_STRENGTH = 0.6
LEAST_OVERLAP = 0.3
VOTES = 3  # A track counts once most of this many looks in a row have found it.
OCCLUSION = 2.0  # A track ends when it is unseen for this many seconds, and for `VOTES` looks.
LEAST_SEEN = 0.2  # Below this share in the frame, a box has left.
REACH = 1 / 3  # Of the frame: how far a lost object may be from where it is expected.
LEAST_LIKENESS = 0.7  # Of two boxes' colours, by Bhattacharyya's coefficient.

# Lines and zones.
MARGIN = 0.25  # Of a box: how far its centre must be past a line, or out of a zone.

# Naming.
VIEWS = 3
LONGEST_NAMELESS = 8.0  # Seconds.
