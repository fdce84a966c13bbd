"""Drawn videos of things that move."""

import numpy as np
from PIL import Image

SIZE = 192, 128


def sprite(colour, side=28, seed=0):
    """A square with coarse spots."""
    spots = np.random.default_rng(seed).integers(-25, 25, (4, 4, 1))
    return Image.fromarray((colour + spots).clip(0, 255).astype("u1")).resize((side, side))


def frames(things, seconds, rate=10, cover=None):
    """`things` pair sprites with functions from the time to their corner, or to None.

    `cover` is a box of the ground that lies over them.
    """
    noise = np.random.default_rng(0).integers(118, 138, (SIZE[1] // 8, SIZE[0] // 8), "u1")
    ground = Image.fromarray(noise).resize(SIZE).convert("RGB")
    for number in range(round(seconds * rate)):
        image = ground.copy()
        for picture, way in things:
            if (corner := way(number / rate)) is not None:
                image.paste(picture, tuple(map(round, corner)))
        if cover:
            image.paste(ground.crop(cover), cover)
        yield image


def passing(top, start=0.0, speed=80):
    """From beyond the left edge or, with a speed below 0, the right one."""
    return lambda seconds: ((-30 if speed > 0 else SIZE[0]) + speed * (seconds - start), top)
