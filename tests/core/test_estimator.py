"""One contract for every setting."""

import doctest
import pickle
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from deep_gnnwr.core import DeepGNNWR, InputError, estimator
from deep_gnnwr.core import settings as settings_module
from deep_gnnwr.core.ensemble.panel import GROUP
from deep_gnnwr.tests.helpers import rmse, survey

VARIANTS = [
    {"preset": "balanced"},
    {"preset": "thorough", "steps": 4},
    {"preset": "gwr"},
    {"preset": "kriging"},
    {"network": False},
    {"blend": False, "cnn": False},
    {"blend": False, "lstm": False},
    {"blend": False, "attention": False},
    {"blend": False, "cnn": False, "lstm": False, "attention": False},
    {"blend": False, "weighting": "mean", "steps": 40},
    {"blend": False, "loss": "mse", "lstm_order": "bearing", "neighbours": 256},
    {"loss": "likelihood", "target_scale": "log"},
    {"distribution": "none"},
    {"distribution": "gaussian"},
    {"distribution": "mixture", "target_scale": "root"},
    {"distribution": "diffusion"},
    {"distribution": "counts"},
]
X, Y, COORDS = survey(220)
TRAIN, TEST = slice(100), slice(100, None)


def fast(**settings):
    return DeepGNNWR(**{"preset": "fast"} | settings)


@pytest.fixture(
    scope="module",
    params=VARIANTS,
    ids=lambda settings: ",".join(f"{k}={v}" for k, v in settings.items()),
)
def model(request):
    y = Y.round() if request.param.get("distribution") == "counts" else Y
    return fast(**request.param).fit(X[TRAIN], y[TRAIN], COORDS[TRAIN])


def test_it_learns(model):
    assert rmse(model.predict(X[TEST], COORDS[TEST]), Y[TEST]) < 0.55 * Y.std()


def test_the_distribution_agrees_with_itself(model):
    predicted, levels = (
        model.predict_distribution(X[TEST], COORDS[TEST]),
        np.array([0.05, 0.5, 0.95]),
    )
    quantiles, draws = predicted.quantile(levels), predicted.sample(4000)
    np.testing.assert_allclose(predicted.mean, model.predict(X[TEST], COORDS[TEST]))
    assert (np.diff(quantiles) > 0).all()
    slack = 0.2 if model.distribution == "counts" else 1e-5  # a count's cdf rises in steps
    assert (predicted.cdf(quantiles) >= levels - 1e-5).all() and (
        predicted.cdf(quantiles) <= levels + slack
    ).all()
    # Five standard errors of 4,000 draws.
    assert (np.abs(draws.mean(1) - predicted.mean) < 0.08 * np.sqrt(predicted.variance)).all()
    np.testing.assert_allclose(draws.var(1), predicted.variance, rtol=0.25)


def test_order_batch_and_a_saved_copy_give_the_same_numbers(model, tmp_path):
    model.save(tmp_path / "a.gnnwr")
    some = np.random.default_rng(0).permutation(len(X))[:37]
    whole = model.predict_distribution(X, COORDS)
    part = DeepGNNWR.load(tmp_path / "a.gnnwr").predict_distribution(X[some], COORDS[some])
    for summary in (
        lambda d: d.mean,
        lambda d: d.variance,
        lambda d: d.quantile(0.9),
        lambda d: d.sample(3),
    ):
        np.testing.assert_allclose(summary(part), summary(whole)[some], rtol=1e-4)


@contextmanager
def thread_count(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
        assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(before)


def test_members_trained_side_by_side_are_those_trained_in_turn():
    means = []
    for count in (1, 3):
        with thread_count(count):
            means.append(DeepGNNWR().fit(X[TRAIN], Y[TRAIN], COORDS[TRAIN]).predict(X, COORDS))
    np.testing.assert_allclose(*means, rtol=1e-5)


@pytest.mark.parametrize("distribution", ["automatic", "diffusion"])
def test_groups_in_threads_give_the_numbers_of_one_batch(distribution):
    model = fast(distribution=distribution).fit(X, Y, COORDS)
    x, _, coords = survey(3 * GROUP, 1)
    with thread_count(2):
        whole = model.predict_distribution(x, coords)
    part = model.predict_distribution(x[::50], coords[::50])
    np.testing.assert_allclose(whole.mean[::50], part.mean, rtol=1e-4)
    np.testing.assert_allclose(whole.quantile(0.9)[::50], part.quantile(0.9), rtol=1e-4)


def test_influence_is_the_change_in_the_mean(model):
    fitted, query = model.model_, model.query(X[TEST][:5], COORDS[TEST][:5])
    influence = fitted.influence(query).toarray()
    sample = np.abs(influence[0]).argmax()
    nudge = 0.02 * (np.arange(len(fitted.y)) == sample)
    samples = (replace(fitted.panel.samples, y=torch.tensor(fitted.y + s * nudge)) for s in (1, -1))
    above, below = (
        replace(fitted, panel=replace(fitted.panel, samples=s)).mean(query) for s in samples
    )
    np.testing.assert_allclose((above - below) / 0.04, influence[:, sample], atol=3e-3)


def test_the_seed_decides_the_result_and_global_randomness_is_left_alone():
    state = torch.get_rng_state()
    a, b, c = (fast(seed=seed).fit(X, Y, COORDS).predict(X, COORDS) for seed in (1, 1, 2))
    np.testing.assert_array_equal(a, b)
    assert not np.allclose(a, c)
    assert torch.equal(state, torch.get_rng_state())


def test_it_can_be_sent_to_another_process_after_predicting_with_gaps():
    model, x = fast().fit(X, Y, COORDS), np.where([True, False], np.nan, X)
    variance = model.predict_distribution(x, COORDS).variance
    copy = pickle.loads(pickle.dumps(model))  # noqa: S301 (our own bytes)
    np.testing.assert_array_equal(copy.predict_distribution(x, COORDS).variance, variance)


def test_the_gates_cover_the_pathways_that_are_on():
    gates = fast(lstm=False).fit(X, Y, COORDS).description_.gates
    assert set(gates) == {"cnn", "attention"} and sum(gates.values()) == pytest.approx(1)


@pytest.mark.parametrize("module", [estimator, settings_module])
def test_the_docstrings_examples_run(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


def test_it_has_scikit_learns_habits():
    model = clone(fast(neighbours=9)).set_params(seed=3)
    assert (model.neighbours, model.seed) == (9, 3)
    with pytest.raises(NotFittedError):
        model.predict(X, COORDS)
    frame = pd.DataFrame(
        {
            "a": X[:, 0],
            "kind": np.where(X[:, 1] > 0, "up", None),
            "day": pd.date_range("2020", periods=len(Y)),
        }
    )
    assert model.fit(frame, Y, COORDS).score(frame[["kind", "day", "a"]], Y, COORDS) > 0.9
    with pytest.raises(InputError, match="no column 'a'"):
        model.predict(frame[["kind", "day"]], COORDS)
    assert model.predict_distribution(frame[:0], COORDS[:0]).quantile(0.5).shape == (0,)


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"preset": "best"}, {}, "preset must be one of"),
        ({"neighbours": 2.5}, {}, "neighbours must be a whole number"),
        ({"network": False, "blend": False}, {}, "Nothing is left"),
        ({"preset": "kriging", "distribution": "diffusion"}, {}, "needs the network"),
        ({"lstm_order": "field"}, {}, "no order field"),
        ({"distribution": "counts"}, {}, "whole numbers"),
        ({"target_scale": "log"}, {"y": Y - 10}, "never negative"),
        ({}, {"exposure": np.ones(len(Y))}, "goes with counts"),
        ({}, {"y": Y[:50]}, "shape"),
        ({}, {"coords": COORDS * 0}, "one location"),
        ({}, {"geographic": True}, "cannot be a longitude"),
        ({}, {"X": np.column_stack([X, 3 * Y])}, "copy of the target"),
        ({}, {"X": np.zeros((len(Y), 501))}, "limit of 500"),
    ],
)
def test_bad_input_is_named(settings, data, message):
    with pytest.raises(InputError, match=message):
        fast(**settings).fit(**{"X": X, "y": Y, "coords": COORDS} | data)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu_is_explained():
    with pytest.raises(InputError, match="no CUDA GPU"):
        fast(device="cuda").fit(X, Y, COORDS)


@pytest.mark.parametrize("seed", range(12))
def test_any_odd_table_gives_finite_ordered_answers(seed):
    rng = np.random.default_rng(seed)
    size, columns = int(rng.integers(20, 70)), int(rng.integers(0, 30))
    coords = (
        rng.random((size, 2)) * rng.choice([1e-3, 1, 1e6]) * (1, seed % 4 != 0)
    )  # sometimes on a line
    x = rng.standard_cauchy((size, columns)) * 10.0 ** rng.integers(-8, 9, columns)
    x[rng.random(x.shape) < 0.1] = np.nan
    y = [
        rng.normal(1e9, 1, size),
        rng.lognormal(0, 3, size),
        rng.poisson(0.4, size),
        1e-12 * rng.standard_cauchy(size),
        np.arange(size) == 3,
        rng.lognormal(size=size) * (rng.random(size) < 0.3),
    ][seed % 6]
    model = DeepGNNWR(["fast", "balanced", "gwr", "kriging", "fast"][seed % 5]).fit(x, y, coords)
    predicted = model.predict_distribution(
        np.vstack([x, 50 * x]), np.vstack([coords, 1000 * coords + 1])
    )
    quantiles = predicted.quantile([0.01, 0.5, 0.99])
    assert np.isfinite([predicted.mean, predicted.variance, *quantiles.T]).all()
    assert (np.diff(quantiles) >= 0).all() and (y.min() < 0 or quantiles.min() >= 0)
