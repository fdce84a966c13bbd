import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestCentroid
from sklearn.utils.estimator_checks import parametrize_with_checks

from knowe_jax.sklearn import TreeClassifier


@parametrize_with_checks([TreeClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_it_learns_digits_one_after_another_as_it_does_at_once():
    features, labels = load_digits(return_X_y=True)
    train, test = (features[:100], labels[:100]), (features[100:], labels[100:])
    whole, stepwise = TreeClassifier().fit(*train), TreeClassifier()
    for digit in np.random.default_rng(0).permutation(10):
        stepwise.partial_fit(*(part[train[1] == digit] for part in train), classes=np.arange(11))
    expected = np.pad(whole.predict_proba(test[0]), [(0, 0), (0, 1)])
    np.testing.assert_allclose(stepwise.predict_proba(test[0]), expected, atol=0.02)
    assert whole.score(*test) >= NearestCentroid().fit(*train).score(*test)
