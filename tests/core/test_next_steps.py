"""The next samples and management zones, against known answers."""

from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage
from scipy.stats import norm

from deep_gnnwr.core import DeepGNNWR, InputError, zones
from deep_gnnwr.core.analysis.correlation import ErrorCorrelation
from deep_gnnwr.core.analysis.design import Design
from deep_gnnwr.core.analysis.sampling import _wrong_side
from deep_gnnwr.tests.helpers import field, rmse

GRID = np.indices((50, 50)).reshape(2, -1).T * 20.0 + 10


@pytest.fixture(scope="module")
def one_sided():
    """A model of the western half of a known field, its samples' rows, and the field."""
    rng = np.random.default_rng(1)
    truth = field(rng, GRID, 300) + rng.normal(0, 0.1, len(GRID))
    rows = rng.choice(np.flatnonzero(GRID[:, 0] < 500), 120, replace=False)
    return DeepGNNWR("kriging").fit(None, truth[rows], GRID[rows]), rows, truth


def test_the_design_is_the_best_of_all_sets_and_is_ranked_by_gain():
    places = np.random.default_rng(0).random(14)
    correlation = 0.9 * np.exp(-3 * np.abs(places[:, None] - places)) + 0.1 * np.eye(14)
    reach = 0.9 * np.exp(-3 * np.abs(places[:, None] - np.linspace(0, 1, 50)))

    def explained(rows):
        rows = list(rows)
        return np.sum(reach[rows] * np.linalg.solve(correlation[np.ix_(rows, rows)], reach[rows]))

    for count in (2, 4):  # one at a time would start in the middle, and miss both
        chosen = Design(correlation, reach @ reach.T).best(count)
        best = max(map(explained, combinations(range(14), count)))
        assert explained(chosen) == pytest.approx(best)
        for step, row in enumerate(chosen):
            assert row == max(chosen[step:], key=lambda each: explained([*chosen[:step], each]))


def test_the_errors_have_krigings_own_spread(one_sided):
    model, points = one_sided[0].model_, one_sided[0].query(None, GRID[::40]).points
    correlation = ErrorCorrelation(model, points)
    assert np.allclose(correlation.at(points).sd, correlation.kriging.estimate(points).sd, 1e-3)


def test_the_chance_of_the_wrong_side_matches_a_simulation():
    learnt, rest = np.random.default_rng(0).normal(size=(2, 400_000)) * np.sqrt([[0.6], [0.4]])
    doubt = np.array([norm.cdf(0.7) * norm.sf(0.7)])
    wrong = np.mean((learnt > 0.7) != (learnt + rest > 0.7))
    assert _wrong_side(doubt, np.array([0, 0.6])) == pytest.approx([norm.sf(0.7), wrong], 0.02)


def test_new_samples_fill_the_gap_and_cut_the_true_error(one_sided):
    model, old, truth = one_sided
    plan = model.sampling(None, GRID, 15)
    assert len(set(plan.rows)) == 15 and (GRID[plan.rows, 0] > 500).all()
    variance = model.predict_distribution(None, GRID).variance
    assert plan.expected[0] == pytest.approx(np.sqrt(variance.mean()))
    assert (np.diff(plan.expected) < 0).all()
    rows = np.r_[old, plan.rows]
    after = DeepGNNWR("kriging").fit(None, truth[rows], GRID[rows]).predict(None, GRID)
    assert rmse(after, truth) < 0.85 * rmse(model.predict(None, GRID), truth)
    # One field's error scatters by about a fifth around its expectation.
    assert plan.expected[-1] == pytest.approx(rmse(after, truth), rel=0.25)


def test_a_threshold_draws_the_samples_to_its_doubt(one_sided):
    model, old, truth = one_sided
    west, threshold = GRID[GRID[:, 0] < 500], np.quantile(truth[old], 0.85)
    above = model.predict_distribution(None, west).exceedance(threshold)
    plan, wrong = model.sampling(None, west, 10, threshold=threshold), np.minimum(above, 1 - above)
    assert plan.expected[0] == pytest.approx(wrong.mean()) and plan.expected[-1] < wrong.mean()
    assert wrong[plan.rows].mean() > 2 * wrong[model.sampling(None, west, 10).rows].mean()


def test_candidates_and_bad_requests(one_sided):
    model, free = one_sided[0], GRID[::5, 1] < 100
    assert free[model.sampling(None, GRID[::5], 5, candidates=free).rows].all()
    for options, message in (
        ({"count": 0}, "whole number"),
        ({"count": 3, "candidates": [1, 2, 2]}, "2 places to choose from"),
        ({"candidates": [9999]}, "row numbers"),
        ({"threshold": 500}, "already sure"),
    ):
        with pytest.raises(InputError, match=message):
            model.sampling(None, GRID[::5], **options)


def patchwork():
    """Two discs of one level, in a field of two others."""
    row, column = np.indices((60, 80))
    discs = (np.hypot(row - 20, column - 18) < 11) | (np.hypot(row - 40, column - 60) < 11)
    return np.where(discs, 2, column >= 40)


@pytest.mark.parametrize(("count", "contiguous"), [(3, False), (4, True)])
def test_zones_recover_known_ones_from_a_noisy_map(count, contiguous):
    truth = patchwork()
    noisy = truth + np.random.default_rng(0).normal(0, 0.6, truth.shape)
    found = zones(noisy, count, contiguous=contiguous)
    assert np.mean(found.labels.clip(1, 3) - 1 == truth) > 0.96
    pieces = [ndimage.label(found.labels == zone + 1)[1] for zone in range(count)]
    assert pieces == ([1, 1, 1, 1] if contiguous else [1, 1, 2])
    assert found.means[:, 0] == pytest.approx([0, 1, 2, 2][:count], abs=0.12)
    assert (found.high - found.low)[:, 0] == pytest.approx(2 * 1.645 * 0.6, rel=0.15)


def test_each_map_counts_whatever_its_units():
    row, column = np.indices((30, 30))
    found = zones([1e6 * (row >= 15), 1e-6 * (column >= 15), np.full(row.shape, 0.1)], 4)
    assert np.bincount(found.labels.ravel()).tolist() == [0, 225, 225, 225, 225]
    assert found.explained == pytest.approx(1)


def test_the_smallest_area_and_separate_pieces(caplog):
    values = patchwork().astype(float)
    assert np.bincount(zones(values, 4, 500).labels.ravel())[1:].min() >= 500
    values[:, [2, 38, 44]] = np.nan
    found = zones(values, 2, 200)
    assert not found.labels[:, :3].any() and "120 cells lie in separate pieces" in caplog.text
    assert found.labels.max() == 3 and "3 separate pieces" in caplog.text
    for bad, message in (
        ((values, 2, 3000), "do not fit"),
        ((values * 0,), "one value"),
        ((values * np.nan,), "No cell"),
        ((values, 1), "from 2"),
        ((values[0],), "rows, columns"),
    ):
        with pytest.raises(InputError, match=message):
            zones(*bad)
