"""Significance, contributions, effect curves, the variogram and the ratio study."""

from itertools import permutations

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import cdist
from skgstat import Variogram

from deep_gnnwr.core import DeepGNNWR, InputError
from deep_gnnwr.core.analysis.ratios import ratio_study
from deep_gnnwr.core.analysis.variation import misfit_p
from deep_gnnwr.core.data.synthetic import three_scales
from deep_gnnwr.tests.helpers import field, rmse, survey


def test_the_default_finds_a_constant_a_plane_and_a_hill_and_no_effect_where_there_is_none():
    errors, reaches, false = [], [], []
    for seed in range(2):
        known = three_scales(seed)
        x = known.covariates | {"idle": np.random.default_rng(9 + seed).normal(size=625)}
        model = DeepGNNWR().fit(x, known.columns["value"], known.coords)
        found, names = model.coefficients(x, known.coords), ("const", "x1", "x2")
        errors.append([rmse(found[f"b_{n}"], known.columns[f"true_{n}"]) for n in names])
        reaches.append([each.reach for each in model.effects().values()])
        false.append(np.mean(found["sig_idle"] != 0))
        assert (found["sig_x2"] == 1).mean() > 0.9  # at the edges it is 1, and hard to tell
    # Multiscale GWR has 0.013, 0.113 and 0.239.
    np.testing.assert_array_less(np.mean(errors, 0), [0.03, 0.113, 0.2])
    assert reaches == [["global", "regional", "local", "global"]] * 2 and np.mean(false) < 0.05


def test_the_test_of_variation_rejects_one_constant_effect_in_twenty():
    rng, place = np.random.default_rng(0), np.linspace(0, 1, 40)[:, None]
    covariance = np.exp(-((cdist(place, place) / 0.3) ** 2)) + 1e-9 * np.eye(40)
    draws = 3 + rng.multivariate_normal(np.zeros(40), covariance, 1500)
    chances = np.array([misfit_p(each, covariance, np.ones((40, 1))) for each in draws])
    assert np.mean(chances < 0.05) == pytest.approx(0.05, abs=0.015)


class TestCurvedEffectAndClasses:
    x, _, coords = survey(400)
    rng = np.random.default_rng(1)
    soil, block = rng.choice(["clay", "loam"], 400, p=[0.3, 0.7]), rng.integers(14, size=400)
    X = {"a": x[:, 0], "soil": soil, "block": np.char.add("b", block.astype(str))}
    y = x[:, 0] ** 2 + 2 * (soil == "clay") + block % 2 + rng.normal(0, 0.3, 400)

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        return DeepGNNWR().fit(cls.X, cls.y, cls.coords)

    def test_a_curve_is_not_taken_for_variation_over_space(self, model):
        found, inner = model.coefficients(self.X, self.coords), np.abs(self.X["a"]) < 1.5
        assert rmse(found["b_a"][inner], 2 * self.X["a"][inner]) < 0.4
        assert model.effects()["a"].reach == "global"
        np.testing.assert_allclose(found["b_soil_clay"], 2, atol=0.2)
        assert (found["sig_soil_clay"] == 1).all()
        assert np.corrcoef(found["b_block"], self.block % 2)[0, 1] > 0.9

    def test_effect_curves_follow_the_truth_within_their_bands(self, model):
        curves = model.effect_curves()
        curve, truth = curves["a"], curves["a"].at ** 2
        assert np.mean(np.abs(curve.effect - truth + truth.mean()) < curve.margin) > 0.7
        assert np.median(curve.margin) < 0.3 and len(curves["block"].at) == 12
        assert dict(zip(curves["soil"].at, curves["soil"].effect, strict=True)) == pytest.approx(
            {"clay": 1, "loam": -1}, abs=0.1
        )


def shapley(model, x, coords, rows):
    """By its definition: every order of the inputs, against every sample."""
    inputs, table, worth = x.shape[1] + 1, np.hstack([coords, x]), {}
    for subset in range(2**inputs):
        own = (subset >> np.r_[0, np.arange(inputs)]) % 2 == 1
        mixed = np.where(own, table[rows, None], table).reshape(-1, table.shape[1])
        means = model.predict(mixed[:, 2:], mixed[:, :2], check_units=False)
        worth[subset] = means.reshape(len(rows), -1).mean(1)
    parts, orders = np.zeros((inputs, len(rows))), list(permutations(range(inputs)))
    for order in orders:
        before = 0
        for each in order:
            parts[each] += (worth[before | 1 << each] - worth[before]) / len(orders)
            before |= 1 << each
    return worth[0], parts


@pytest.mark.parametrize(
    ("covariates", "background", "tolerance"), [(3, 70, 1e-4), (3, 0, 0.04), (5, 0, 0.04)]
)
def test_contributions_are_shapley_values(covariates, background, tolerance):
    rng, rows = np.random.default_rng(0), np.arange(4)
    x, coords = rng.normal(size=(70, covariates)), rng.uniform(0, 1000, (70, 2))
    y = x[:, 0] * (1 + coords[:, 0] / 500) + x[:, 1] * x[:, 2] + np.sin(coords[:, 1] / 200)
    model = DeepGNNWR("fast").fit(x, y, coords)
    found = model.contributions(x[rows], coords[rows], background=background)
    mean, base, *parts = found.values()
    np.testing.assert_allclose(mean, model.predict(x[rows], coords[rows]), atol=1e-5)
    np.testing.assert_allclose(base + np.sum(parts, 0), mean, atol=1e-9)
    exact_base, exact = shapley(model, x, coords, rows)
    assert max(rmse(base, exact_base), rmse(parts, exact)) < tolerance * y.std()


def test_a_counts_contributions_and_threshold_follow_its_exposure():
    rng, (x, y, coords) = np.random.default_rng(0), survey()
    people = rng.uniform(1, 5, len(y))
    X, counts = {"base": x[:, 0]}, rng.poisson(people * y)
    model = DeepGNNWR("fast", distribution="counts").fit(X, counts, coords, exposure=people)
    _, *parts = (found := model.contributions(X, coords, exposure=people)).values()
    assert list(found) == ["pred_mean", "c_base", "c_location", "c_base_2"]
    np.testing.assert_allclose(np.sum(parts, 0), model.predict(X, coords, exposure=people), 1e-5)
    predicted = model.predict_distribution(X, coords, exposure=people)
    rate = stats.gamma(predicted.size, scale=predicted.rate / predicted.size)
    np.testing.assert_allclose(predicted.underlying().exceedance(12), rate.sf(12), atol=1e-9)
    rare = predicted.rate < 9
    assert (predicted.exceedance(12)[rare] > rate.sf(12)[rare]).all()


def test_classes_cannot_be_split_into_parts():
    x, y, coords = survey(60)
    model = DeepGNNWR("fast").fit(x, np.where(y > 10, "high", "low"), coords)
    assert "cnn" in model.description_.findings.worth
    with pytest.raises(InputError, match="has no contributions"):
        model.contributions(x, coords)


def test_the_kriging_presets_variogram_agrees_with_independent_ones():
    rng = np.random.default_rng(0)
    coords = rng.uniform(0, 1000, (280, 2))

    def stretched(bearing, shortness):
        along, across = np.array(
            [[np.sin(bearing), np.cos(bearing)], [np.cos(bearing), -np.sin(bearing)]]
        )
        return np.column_stack([coords @ along, coords @ across / shortness])

    y = 5 + 2 * field(rng, stretched(np.radians(60), 0.5), 150) + rng.normal(0, 0.8, 280)
    found = DeepGNNWR("kriging").fit(None, y, coords).description_.findings.variogram

    def restricted_loss(logs):
        nugget, partial_sill, reach, shortness = np.exp(logs[:4])
        place = stretched(logs[4], shortness)
        covariance = partial_sill * np.exp(-3 * cdist(place, place) / reach) + nugget * np.eye(280)
        factor = np.linalg.cholesky(covariance + 1000)  # with a mean that is as good as free
        return np.log(factor.diagonal()).sum() + np.square(np.linalg.solve(factor, y)).sum() / 2

    start = np.r_[np.log([0.6, 4, 450, 0.5]), 1]
    best = optimize.minimize(restricted_loss, start, method="L-BFGS-B", options={"ftol": 1e-6})
    nugget, partial_sill, reach, shortness = np.exp(best.x[:4])
    ours = [found.nugget, found.sill - found.nugget, found.range, found.anisotropy]
    assert restricted_loss(np.r_[np.log(ours), np.radians(found.bearing)]) < best.fun + 1.5
    assert found.nugget == pytest.approx(nugget, abs=0.05 * found.sill)
    assert [found.sill, found.range] == pytest.approx([nugget + partial_sill, reach], rel=0.2)
    assert found.anisotropy == pytest.approx(shortness, abs=0.15)
    assert found.bearing == pytest.approx(np.degrees(best.x[4]), abs=10)
    longest = np.linalg.norm(np.ptp(coords, axis=0)) / 3
    theirs = Variogram(coords, y, n_lags=15, maxlag=longest, fit_method=None)
    np.testing.assert_allclose(found.observed, theirs.experimental, rtol=0.01)
    assert rmse(np.divide(found.fitted, found.observed), 1) < 0.2


def test_the_fitted_variogram_loses_to_the_trend_what_the_samples_own_does():
    x, y, coords = survey(200)
    found = DeepGNNWR("fast").fit(x, y, coords).description_.findings.variogram
    assert np.median(np.divide(found.fitted, found.observed)) == pytest.approx(1, abs=0.35)


def test_the_ratio_study_on_a_worked_case():
    price, valued = np.array([100, 200, 400, 800.0]), np.array([120, 220, 360, 640.0])
    slope = stats.linregress(np.log2([110, 210, 380, 720]), [0.2, 0.1, -0.1, -0.2]).slope
    expected = {"MEDIAN_RATIO": 1, "COD": 15, "PRD": 1500 / 1340, "PRB": slope}
    assert ratio_study(valued, price) == pytest.approx(expected)
    assert ratio_study(valued, price - 100) == {}
