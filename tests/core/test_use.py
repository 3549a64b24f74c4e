"""Scores and intervals where the model is used: in gaps, beyond the survey, and at later dates."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.data.calendar import Calendar
from deep_gnnwr.core.data.map_area import around_samples, spread_over
from deep_gnnwr.core.data.matching import matching_folds
from deep_gnnwr.core.ensemble.roughness import Roughness
from deep_gnnwr.core.numerics.neighbours import sites_near

SIDE = 10_000
CELLS = spread_over((0, 0, SIDE, SIDE), 600)


def field(places, seed):
    """Rough at every scale, like terrain."""
    rng = np.random.default_rng(seed)
    lengths = np.geomspace(60, 2500, 400)
    waves = rng.standard_normal((2, 400)) / lengths
    return np.cos(places @ waves + rng.uniform(0, 7, 400)) @ (lengths / 2500) ** 0.5


def clusters(rng):
    return (rng.uniform(0, SIDE, (25, 1, 2)) + rng.normal(0, 120, (25, 12, 2))).reshape(-1, 2)


def transects(rng):
    x, y = np.meshgrid(np.linspace(600, 9400, 6), np.linspace(0, SIDE, 60))
    return np.column_stack([x.ravel(), y.ravel()])


def duplicates(rng):
    return rng.uniform(0, SIDE, (120, 2)).repeat(2, 0) + rng.normal(0, 1, (240, 2))


def covered(predicted, truth):
    low, high = predicted.quantile([0.05, 0.95]).T
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("layout", [clusters, transects, duplicates])
def test_the_expected_error_and_the_intervals_hold_over_the_map(layout):
    coords = layout(np.random.default_rng(0))
    model, truth = DeepGNNWR("fast").fit(None, field(coords, 1), coords), field(CELLS, 1)
    predicted = model.predict_distribution(None, CELLS)
    rmse = np.sqrt(np.mean((predicted.mean - truth) ** 2))
    assert predicted.expected_rmse == pytest.approx(rmse, rel=0.25)
    assert model.map_rmse_ == pytest.approx(rmse, rel=0.3)
    assert 0.82 < covered(predicted, truth) < 0.97
    if layout is clusters:
        assert model.description_.scores["rmse"] < 0.6 * rmse


def test_the_spread_has_no_edge_between_a_rough_cluster_and_a_calm_one():
    rng = np.random.default_rng(0)
    coords = (rng.uniform(0, SIDE, (16, 1, 2)) + rng.normal(0, 40, (16, 60, 2))).reshape(-1, 2)
    errors = rng.normal(0, np.tile([0.3, 1.5], 8).repeat(60))
    line = np.linspace([-SIDE, 4000], [2 * SIDE, 6000], 3000)
    along = Roughness.of(coords, np.arange(len(coords)), errors)(line).numpy()
    assert np.ptp(along) > 0.5 and np.abs(np.diff(along)).max() < 0.05


def test_a_trend_runs_on_beyond_the_survey_and_then_settles():
    rng = np.random.default_rng(0)
    coords = rng.uniform(0, SIDE, (300, 2))
    model = DeepGNNWR("fast").fit(None, coords[:, 0] / 100 + rng.normal(0, 2, 300), coords)
    beyond = np.column_stack([np.full(200, SIDE + 1000), np.linspace(0, SIDE, 200)])
    assert covered(model.predict_distribution(None, beyond), 110 + rng.normal(0, 2, 200)) > 0.8
    far, further = model.predict(None, [[30 * SIDE, 5000], [300 * SIDE, 5000]])
    assert far == pytest.approx(further, rel=0.01) and 0 < far < 102


def three_months_ahead(seed):
    rng = np.random.default_rng(seed)
    stations = rng.uniform(0, SIDE, (15, 2))
    coords, month = np.tile(stations, (39, 1)), np.arange(39.0).repeat(15)
    y = field(coords, 2) / 4 + 0.3 * month + 5 * np.sin(month * np.pi / 6) + rng.normal(0, 1, 585)
    past = month < 36
    model = DeepGNNWR("fast").fit(None, y[past], coords[past], time=month[past])
    predicted = model.predict_distribution(None, coords[~past], time=month[~past])
    return np.sqrt(np.mean((predicted.mean - y[~past]) ** 2)), covered(predicted, y[~past])


def test_forecasts_follow_the_trend_and_the_season():
    """One survey's errors go together, so several are pooled."""
    error, coverage = np.mean([three_months_ahead(seed) for seed in range(4)], 0)
    assert error < 1.6 and coverage > 0.9 - 3 * np.sqrt(0.9 * 0.1 / (4 * 45))


def test_noise_or_a_slow_wander_is_seldom_taken_for_a_trend_or_a_season():
    rng, time = np.random.default_rng(0), np.arange(48.0)
    noise = [Calendar.learn(time, rng.normal(size=48)).width for _ in range(40)]
    wander = [Calendar.learn(time, rng.normal(size=48).cumsum()).harmonics for _ in range(40)]
    assert np.count_nonzero(noise) < 10 and np.count_nonzero(wander) < 10


def test_matching_folds_lie_as_far_from_the_samples_as_the_map():
    rng = np.random.default_rng(0)
    coords = clusters(rng).repeat(2, 0) + rng.normal(0, 0.5, (600, 2))
    cells = spread_over(around_samples([*coords.min(0), *coords.max(0)], False))
    fold = matching_folds(coords, sites_near(coords), cells, 5, rng)
    found = [KDTree(coords[fold != k]).query(coords[fold == k])[0] for k in range(5)]
    wanted = np.median(KDTree(coords).query(cells)[0])
    assert np.median(np.concatenate(found)) == pytest.approx(wanted, rel=0.4)
    assert (fold[::2] == fold[1::2]).all()
