"""Censored values and measurement errors, against known truths."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.analysis.reference import at_samples
from deep_gnnwr.core.data.lab import without_signs
from deep_gnnwr.core.errors import InputError
from deep_gnnwr.tests.helpers import survey

SAMPLES = 400


def gaussian_field(seed, places=300):
    rng = np.random.default_rng(seed)
    coords = rng.uniform(0, 1000, (SAMPLES + places, 2))
    covariance = np.exp(-cdist(coords, coords) / 250)
    return rng, coords, covariance, np.linalg.cholesky(covariance) @ rng.normal(size=len(coords))


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


def text(*cells):
    return np.array(cells, dtype=object)


def test_signs_are_read_as_labs_write_them():
    bare, side = without_signs(text("<0,4", "< 0,4", "≤1", ">=7", "> 1000", "2,5", "", "<-3"))
    assert bare.tolist() == ["0,4", "0,4", "1", "7", "1000", "2,5", "", "-3"]
    assert side.tolist() == [-1, -1, -1, 1, 1, 0, 0, -1]
    assert not without_signs(text("<5", "5-10", ">10"))[1].any()


@pytest.mark.parametrize("sign", ["<", ">"])
def test_censored_values_are_inferred_better_than_by_a_rule_of_thumb(sign, tmp_path):
    _, coords, _, z = gaussian_field(0)
    known, y = coords[:SAMPLES], np.exp(2 * z[:SAMPLES])
    limit = np.quantile(y, 0.4 if sign == "<" else 0.6)
    beyond, guess = (y < limit, limit / 2) if sign == "<" else (y > limit, limit)
    cells = np.where(beyond, f"{sign}{limit}", y.astype(str))
    model = DeepGNNWR("fast").fit(None, cells, known)
    plain = DeepGNNWR("fast").fit(None, np.where(beyond, guess, y), known)
    model.save(tmp_path / "lab.gnnwr")
    errors = [
        rmse(
            np.log(each.predict_distribution(None, coords[SAMPLES:]).quantile(0.5)), 2 * z[SAMPLES:]
        )
        for each in (DeepGNNWR.load(tmp_path / "lab.gnnwr"), plain)
    ]
    assert errors[0] < 0.95 * errors[1]
    inferred = model.model_.y[np.isin(model.model_.ids, np.flatnonzero(beyond))]
    assert ((inferred < limit) if sign == "<" else (inferred > limit)).all()
    assert any("beyond a limit" in each for each in model.description_.decisions)


def test_readings_count_by_their_errors_as_in_kriging_with_the_true_covariance(tmp_path):
    rng, coords, covariance, z = gaussian_field(1)
    error = np.where(np.arange(SAMPLES) < 80, 0.05, 1.2)
    y, truth = z[:SAMPLES] + rng.normal(0, error), z[SAMPLES:]
    system = covariance[:SAMPLES, :SAMPLES] + np.diag(error**2)
    best = rmse(covariance[SAMPLES:, :SAMPLES] @ np.linalg.solve(system, y), truth)
    DeepGNNWR("fast").fit(None, y, coords[:SAMPLES], error=error).save(tmp_path / "kit.gnnwr")
    predicted = DeepGNNWR.load(tmp_path / "kit.gnnwr").predict_distribution(None, coords[SAMPLES:])
    assert rmse(predicted.mean, truth) < 1.07 * best
    assert predicted.expected_rmse == pytest.approx(best, rel=0.25)


@pytest.mark.parametrize(
    ("y", "settings", "extras", "message"),
    [
        (["<1", "<2"] * 20, {}, {}, "no measured values"),
        (["<1"] * 40, {}, {}, "no measured values"),
        (range(40), {}, {"error": [-1] + [1] * 39}, "cannot be negative"),
        (["<5", *map(str, range(5, 44))], {"distribution": "counts"}, {}, "read as counts"),
        (["sand", "clay"] * 20, {}, {"error": [1] * 40}, "read as classes"),
    ],
)
def test_bad_lab_data_is_refused_with_its_cause(y, settings, extras, message):
    coords = np.random.default_rng(0).random((40, 2))
    with pytest.raises(InputError, match=message):
        DeepGNNWR("fast", **settings).fit(None, list(y), coords, **extras)


def test_the_samples_stand_for_new_places_whatever_their_own_errors():
    x, y, coords = survey(60)
    skewed = 1000 * np.exp(y / y.std())
    model = DeepGNNWR("kriging", target_scale="log").fit(x, skewed, coords, error=skewed / 10)
    there = model.model_.mean(at_samples(model.model_, np.arange(60)))
    np.testing.assert_allclose(there, model.predict(x, coords)[model.model_.ids], rtol=1e-4)
