import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from knowe_jax.detection.departures import Gaussian, Normal, flaws_in, moments

NONE = np.zeros((0, 4))


def test_departures_are_scipys_mahalanobis_distances_and_their_blur():
    random = np.random.default_rng(0)
    *normal, asked = (random.normal(size=(4, 20, 20, 6)) @ random.random((6, 6)) + 1).astype("f")
    rows = np.reshape(normal, (-1, 6))
    covariance = np.cov(rows.T, bias=True)
    inverse = np.linalg.inv(covariance + 0.03 * covariance.trace() / 6 * np.eye(6))
    wanted = cdist(asked.reshape(-1, 6), [rows.mean(0)], "mahalanobis", VI=inverse) ** 2
    own, wide = np.expm1(Gaussian.of(sum(map(moments, normal))).departures(asked))
    np.testing.assert_allclose(own.ravel(), wanted.ravel(), rtol=2e-3)
    np.testing.assert_allclose(wide, ndimage.gaussian_filter(own, 2.5, mode="constant"), rtol=2e-3)


def test_about_one_normal_photo_in_twenty_is_marked():
    random, alarms = np.random.default_rng(0), []
    for _ in range(30):
        photos = random.normal(size=(50, 8, 8, 8)) * random.lognormal(0, 0.15, (50, 1, 1, 1))
        total = sum(map(moments, photos[:10]))
        peaks = [Gaussian.of(total - moments(x)).peaks(x) for x in photos[:10]]
        normal = Normal.of(1, total, np.array(peaks))
        alarms += [normal.strengths(x).max() >= 0.5 for x in photos[10:]]
    assert 0.03 < np.mean(alarms) < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_each_region_that_scipy_labels_gets_one_box(seed):
    random, strengths = np.random.default_rng(seed), np.zeros((2, 32, 32))
    for cell in random.permutation(16)[:6]:
        (top, left), (height, width) = 8 * np.array(divmod(cell, 4)) + 1, random.integers(1, 6, 2)
        strengths[0, top : top + height, left : left + width] = random.uniform(
            0.6, 1, (height, width)
        )
    regions = ndimage.find_objects(ndimage.label(strengths[0])[0])
    wanted = sorted([x.start - 0.5, y.start - 0.5, x.stop + 0.5, y.stop + 0.5] for y, x in regions)
    found = flaws_in(strengths, 0.5, NONE)
    assert sorted((32 * found.boxes).tolist()) == wanted
    assert len(flaws_in(strengths, 0.5, found.boxes[:2]).boxes) == 4
    assert len(flaws_in(strengths, 0.5, np.array([[0, 0, 1, 1]])).boxes) == 6
