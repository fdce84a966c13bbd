import colorsys

import jax
import numpy as np
import pytest
from PIL import Image, ImageEnhance
from scipy.ndimage import gaussian_filter

from knowe_jax.data.augment import colour

PIXELS = np.random.default_rng(0).integers(0, 256, (9, 14, 3), np.uint8)
IMAGES = PIXELS[None].astype(np.float32)


@pytest.mark.parametrize("factor", [0.6, 1.4])
@pytest.mark.parametrize(
    ("ours", "pillows"),
    [
        (colour.brightness, ImageEnhance.Brightness),
        (colour.contrast, ImageEnhance.Contrast),
        (colour.saturation, ImageEnhance.Color),
    ],
)
def test_jitter_matches_pillow(ours, pillows, factor):
    expected = np.asarray(pillows(Image.fromarray(PIXELS)).enhance(factor))
    np.testing.assert_allclose(ours(IMAGES, factor)[0], expected, atol=1.3)


@pytest.mark.parametrize("turns", [-0.1, 0.07])
def test_hue_matches_colorsys(turns):
    pixels = np.vstack([PIXELS.reshape(-1, 3), [[7, 7, 7], [9, 9, 0], [0, 9, 9]]]).astype(float)
    hsv = (colorsys.rgb_to_hsv(*pixel) for pixel in pixels)
    expected = [colorsys.hsv_to_rgb((h + turns) % 1, s, v) for h, s, v in hsv]
    np.testing.assert_allclose(jax.jit(colour.hue)(pixels, turns), expected, atol=1e-2)


@pytest.mark.parametrize("sigma", [0.1, 2.0])
def test_blur_matches_scipy(sigma):
    expected = gaussian_filter(IMAGES, sigma, mode="nearest", radius=6, axes=(1, 2))
    np.testing.assert_allclose(jax.jit(colour.blurred)(IMAGES, np.array([sigma])), expected, 1e-4)


@pytest.mark.parametrize("chances", [(0.8, 0, 0), (0, 0.2, 0), (0, 0, 0.5)])
def test_each_distortion_has_its_own_chance(chances):
    images = np.repeat(IMAGES, 1000, axis=0)
    after = jax.jit(colour.distort, static_argnums=(2, 3, 4))(jax.random.key(0), images, *chances)
    assert np.any(after != images, axis=(1, 2, 3)).mean() == pytest.approx(sum(chances), abs=0.05)
    assert after.min() >= 0 and after.max() <= 255.01
