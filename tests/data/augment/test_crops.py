import jax
import numpy as np
from PIL import Image

from knowe_jax.data.augment.crops import random_boxes, random_view, resized_crop, shifted_view


def test_a_resized_crop_matches_pillow():
    image = np.random.default_rng(0).uniform(0, 255, (20, 24)).astype(np.float32)
    top, left, height, width = box = (2.5, 3.25, 11.0, 17.5)
    expected = np.asarray(
        Image.fromarray(image).resize(
            (24, 20), Image.Resampling.BILINEAR, (left, top, left + width, top + height)
        )
    )
    both = np.stack([image, image])[..., None]
    plain, flipped = jax.jit(resized_crop)(both, np.array([box, box]), np.array([False, True]))[
        ..., 0
    ]
    np.testing.assert_allclose(plain, expected, atol=1e-2)
    np.testing.assert_allclose(flipped, expected[:, ::-1], atol=1e-2)


def test_boxes_fit_and_span_the_allowed_areas_and_shapes():
    top, left, height, width = np.asarray(random_boxes(jax.random.key(0), 2000, 32, 32, 0.2)).T
    assert min(top.min(), left.min()) >= 0
    assert max((top + height).max(), (left + width).max()) <= 32.001
    area, aspect = height * width / 32**2, width / height
    assert 0.199 < area.min() < 0.21 and area.max() > 0.95
    assert 0.749 < aspect.min() < 0.76 and 1.32 < aspect.max() < 1.334


def test_half_of_the_views_are_flipped():
    ramp = np.broadcast_to(np.arange(8, dtype=np.uint8)[:, None], (400, 8, 8, 1))
    for flip, share in ((True, 0.5), (False, 0.0)):
        views = jax.jit(random_view, static_argnums=(2, 3))(jax.random.key(0), ramp, 0.5, flip)
        assert abs(np.mean(views[:, 0, 0] > views[:, 0, -1]) - share) < 0.08


def test_a_shifted_view_is_a_window_of_the_padded_image():
    image = np.random.default_rng(0).integers(0, 256, (7, 9, 3), np.uint8)
    padded = np.pad(image, [(2, 2), (2, 2), (0, 0)], "edge")
    windows = {padded[i : i + 7, j : j + 9].tobytes() for i in range(5) for j in range(5)}
    shifted = jax.jit(shifted_view, static_argnums=(2, 3))
    views = np.asarray(shifted(jax.random.key(0), np.stack([image] * 400), 2, False, 1))
    np.testing.assert_allclose(views, views.round(), atol=1e-3)
    assert {view.round().astype(np.uint8).tobytes() for view in views} == windows


def test_an_image_is_mirrored_in_every_other_epoch_wherever_it_stands():
    images = np.random.default_rng(0).integers(0, 256, (200, 4, 4, 1), np.uint8)
    shifted, key = jax.jit(shifted_view, static_argnums=(2, 3)), jax.random.key(0)
    first, second = shifted(key, images, 0, True, 6), shifted(key, images[::-1], 0, True, 7)
    np.testing.assert_array_equal(first, second[::-1, :, ::-1])
    assert 0.4 < np.all(first == images, (1, 2, 3)).mean() < 0.6
