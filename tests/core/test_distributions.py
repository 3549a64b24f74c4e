import numpy as np
import pytest
import torch
from scipy import stats

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.data.synthetic import example
from deep_gnnwr.core.targets.curve import SCORES
from deep_gnnwr.core.targets.mixture import Mixture
from deep_gnnwr.core.targets.scores import LEVELS, score
from deep_gnnwr.tests.helpers import coverage, rmse, survey


def test_a_mixtures_quantiles_and_clipped_mean_match_scipy():
    weight, mean, sd = np.array([0.3, 0.6, 0.1]), np.array([-2, 1, 1.5]), np.array([0.3, 0.5, 2])
    mixture = Mixture(*(torch.tensor(each[None]) for each in (np.log(weight), mean, sd)))
    scores = SCORES[SCORES.abs() < 3]
    levels = [weight @ stats.norm.cdf(q, mean, sd) for q in mixture.quantiles(scores)[0].numpy()]
    np.testing.assert_allclose(levels, stats.norm.cdf(scores), atol=4e-3)
    parts = [
        stats.norm(m, s).expect(lambda v: np.clip(v, -1.8, 1.2))
        for m, s in zip(mean, sd, strict=True)
    ]
    assert float(mixture.clipped_mean(-1.8, 1.2)) == pytest.approx(weight @ parts, abs=1e-5)


def test_crps_matches_the_gaussians_closed_form():
    y = np.random.default_rng(0).normal(size=2000)
    exact = np.mean(y * (2 * stats.norm.cdf(y) - 1) + 2 * stats.norm.pdf(y) - np.pi**-0.5)
    scores = score(y, 0 * y, np.tile(stats.norm.ppf(LEVELS), (2000, 1)))
    assert scores["crps"] == pytest.approx(exact, rel=0.015)  # 99 quantiles run 1% high
    assert scores["coverage90"] == np.mean(np.abs(y) <= stats.norm.ppf(0.95))


@pytest.mark.parametrize(
    "distribution", ["automatic", pytest.param("diffusion", marks=pytest.mark.long)]
)
def test_two_modes_are_found(distribution):
    """On this draw the folds' networks drift apart, and their average would cover only 81%."""
    known, new = example("two_modes", 6000, 2), example("two_modes", 1000, 99)
    model = DeepGNNWR(distribution=distribution, blend=False).fit(
        known.covariates, known.columns["value"], known.coords
    )
    valley = (new.columns["true_low"] + new.columns["true_high"])[:, None] / 2 + [-0.5, 0.5]
    predicted = model.predict_distribution(new.covariates, new.coords)
    assert 0.87 < coverage(predicted, new.columns["value"]) < 0.93
    mass = np.diff(predicted.cdf(valley))
    assert mass.mean() < 0.05  # the truth has none there, and a Gaussian would have a fifth


def test_gaussian_is_symmetric_and_none_has_one_spread():
    x, y, coords = survey()
    gaussian, none = (
        DeepGNNWR("fast", distribution=d).fit(x, y, coords).predict_distribution(x, coords + 9)
        for d in ("gaussian", "none")
    )
    np.testing.assert_allclose(
        gaussian.quantile(0.95), gaussian.mean + 1.645 * np.sqrt(gaussian.variance), rtol=1e-3
    )
    assert np.ptp(none.variance) < 1e-6 < np.ptp(gaussian.variance)


def test_a_cap_and_a_floor_get_their_own_probability():
    x, y, coords = survey(700)
    y = np.clip(y - 9, 0, 3)
    predicted = (
        DeepGNNWR().fit(x[:300], y[:300], coords[:300]).predict_distribution(x[300:], coords[300:])
    )
    assert predicted.quantile(0.001).min() == 0 and predicted.quantile(0.999).max() == 3
    assert predicted.cdf(0).mean() == pytest.approx(np.mean(y[300:] == 0), abs=0.06)
    assert 1 - predicted.cdf(2.999).mean() == pytest.approx(np.mean(y[300:] == 3), abs=0.06)


def test_a_few_values_are_predicted_as_those_values():
    x, y, coords = survey(500)
    y = np.digitize(y, [9, 11]) * 10.0
    predicted = (
        DeepGNNWR("fast")
        .fit(x[:200], y[:200], coords[:200])
        .predict_distribution(x[200:], coords[200:])
    )
    assert set(predicted.sample(20).ravel()) == {0, 10, 20}
    np.testing.assert_allclose(predicted.probability @ [0, 10, 20], predicted.mean, atol=1e-3)
    assert np.mean(predicted.quantile(0.5) == y[200:]) > 0.8


def test_counts_recover_the_rate_with_many_zeros():
    rng = np.random.default_rng(0)
    x, surface, coords = survey(1400)
    exposure, rate = rng.lognormal(6, 1, 1400), 0.002 * np.exp(0.3 * (surface - 10))
    y, known, new = rng.poisson(rate * exposure), slice(500), slice(500, None)
    model = DeepGNNWR(distribution="counts").fit(
        x[known], y[known], coords[known], exposure=exposure[known]
    )
    predicted = model.predict_distribution(x[new], coords[new], exposure=exposure[new])
    assert np.mean(y == 0) > 0.3 and rmse(np.log(predicted.rate), np.log(rate[new])) < 0.3
    assert predicted.cdf(0).mean() == pytest.approx(np.mean(y[new] == 0), abs=0.05)
    assert predicted.exceedance(0.003).mean() == pytest.approx(
        np.mean(y[new] / exposure[new] > 0.003), abs=0.05
    )
    reference = stats.nbinom(predicted.size, predicted.size / (predicted.size + predicted.mean))
    np.testing.assert_allclose(
        [predicted.cdf(y[new]), predicted.variance],
        [reference.cdf(y[new]), reference.var()],
        rtol=1e-6,
    )
    assert 0.7 < coverage(model.predict_distribution(x[new], coords[new]), rate[new]) < 0.99
