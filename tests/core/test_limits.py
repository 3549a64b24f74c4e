"""Which limits are inferred for a target."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.tests.helpers import field


@pytest.mark.parametrize("seed", range(4))
def test_stations_skewed_by_their_heights_may_still_freeze_higher_up(seed):
    rng = np.random.default_rng(seed)
    places, height = rng.uniform(0, 1e4, (150, 2)), 1000 * rng.beta(4, 1, 150)
    y = 0.4 * field(rng, places, 3000) - 0.0065 * height + rng.normal(0, 0.3, 150)
    y += 1.5 - y.min()
    assert stats.skew(y) > 0.4
    model = DeepGNNWR("fast", steps=1).fit({"height": height}, y, places)
    summit = model.predict({"height": np.full(150, 1700.0)}, places)
    assert summit.mean() == pytest.approx(np.mean(y - 0.0065 * (1700 - height)), abs=0.7)


def test_grams_per_kilogram_stay_under_a_thousand():
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 1e4, (80, 2))
    sand = 1000 * expit(2 + 2 * field(rng, places, 3000) + rng.normal(0, 0.5, 80))
    model = DeepGNNWR("kriging").fit(None, sand, places)
    assert model.predict_distribution(None, places + 200).quantile(0.99).max() <= 1000
