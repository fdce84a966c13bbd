import numpy as np
import pytest

from knowe_jax.classifier.store.difference import Patch


@pytest.mark.parametrize("seed", range(20))
def test_a_patch_restores_any_array_and_holds_only_the_rows_that_are_gone(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(12, *[(64,), (3, 20), (8, 8)][seed % 3])).astype(np.float32)
    before, after = (random.integers(12, size=random.integers(1, 30)) for _ in range(2))
    patch = Patch.between(rows[before], rows[after])
    np.testing.assert_array_equal(patch.applied_to(rows[after]), rows[before], strict=True)
    gone = np.sum(~np.isin(before, after))
    assert len(patch.rows) == gone or gone > 0.9 * len(before)


@pytest.mark.parametrize("earlier", [np.array(2.0), np.zeros((0, 3)), np.ones((2, 4), bool)])
def test_an_array_of_another_form_is_kept_whole(earlier):
    later = np.ones((2, 3))
    restored = Patch.between(earlier, later).applied_to(later)
    np.testing.assert_array_equal(restored, earlier, strict=True)
