import jax
import numpy as np
import pytest

from knowe_jax.data.augment.cutmix import cutmix

LABELS = np.arange(2000) % 5
IMAGES = np.broadcast_to(LABELS[:, None, None, None], (2000, 12, 16, 1)).astype(np.float32)


def mixed(chance):
    return jax.device_get(jax.jit(cutmix)(jax.random.key(0), IMAGES, np.eye(5)[LABELS], chance))


def test_targets_are_each_classes_share_of_the_pixels_and_the_pasted_ones_are_a_rectangle():
    images, targets = mixed(1.0)
    np.testing.assert_allclose(targets, (images == np.arange(5)).mean((1, 2)), atol=1e-6)
    pasted = (images != IMAGES)[..., 0]
    np.testing.assert_array_equal(pasted, pasted.any(2)[:, :, None] & pasted.any(1)[:, None])
    # A side s, cut off at the edge, is s − s²/4 on average, and s² is uniform.
    assert pasted.mean() == pytest.approx(1 / 2 - 1 / 5 + 1 / 48, abs=0.015)


@pytest.mark.parametrize("chance", [0.0, 0.3])
def test_that_share_of_the_images_is_mixed(chance):
    changed = (mixed(chance)[0] != IMAGES).any((1, 2, 3))
    assert changed.mean() == pytest.approx(chance, rel=0.1)
