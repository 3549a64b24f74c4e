"""The links and the network's worth, against what really happens when a part is taken away."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.analysis.attention import links
from deep_gnnwr.core.analysis.worth import compared
from deep_gnnwr.core.data.synthetic import example
from deep_gnnwr.core.ensemble.panel import Panel
from deep_gnnwr.tests.helpers import georgia, survey


@pytest.fixture(scope="module")
def counties():
    data = georgia()
    x = {name: data[name] for name in ("PctRural", "PctPov", "PctBlack", "PctFB")}
    coords = np.column_stack([data["X"], data["Y"]])
    model = DeepGNNWR().fit({k: v[20:] for k, v in x.items()}, data["PctBach"][20:], coords[20:])
    return model, model.query({k: v[:20] for k, v in x.items()}, coords[:20]), coords[:20]


def test_removing_the_heavy_samples_moves_the_prediction_most(counties):
    estimator, query, coords = counties
    model, found = estimator.model_, links(estimator.model_, query, coords)
    for name in ("weight", "attention"):
        np.testing.assert_allclose(np.bincount(found["place"], found[name]), 1)
    moved, whole = np.zeros((20, len(model.y))), model.mean(query)
    for row, sample_id in enumerate(model.ids):
        rest = model.panel.samples[np.delete(np.arange(len(model.y)), row)]
        without = replace(model, panel=Panel(model.panel.members, rest))
        moved[:, sample_id] = (without.mean(query) - whole).abs()
    moved = moved[found["place"], found["sample_id"]]
    # A removal also depends on how surprising the sample's value is, so this cannot reach 1.
    by_weight, by_attention = (spearmanr(found[k], moved)[0] for k in ("weight", "attention"))
    assert by_weight > 0.6 and by_weight > by_attention + 0.1
    assert moved[found["rank"] <= 5].mean() > 5 * moved[found["rank"] > 20].mean()


def test_a_pathway_that_does_nothing_is_said_to():
    worth = DeepGNNWR(neighbours=16).fit(*survey(150)).description_.findings.worth
    assert list(worth) == ["network", "cnn", "lstm", "attention"]
    assert worth["cnn"].verdict == "Nothing measurable" and worth["cnn"].error > 0


def test_far_twins_count_for_being_alike_and_attention_is_found_to_help():
    known, new = example("two_regions", 700, 0), example("two_regions", 300, 1)
    model = DeepGNNWR(blend=False).fit(known.covariates, known.columns["value"], known.coords)
    assert model.description_.findings.worth["attention"].verdict == "It helps"
    found = links(model.model_, model.query(new.covariates, new.coords), new.coords)
    twin = new.columns["region"][found["place"]] * known.columns["region"][found["sample_id"]] == 2
    assert np.average(found["reason"][twin] == "alike", weights=found["weight"][twin]) > 0.8


def test_without_covariates_every_sample_counts_for_being_near():
    _, y, coords = survey()
    model = DeepGNNWR("kriging").fit(None, y, coords)
    found = links(model.model_, model.query(None, coords[:5] + 9), coords[:5] + 9)
    assert set(found["reason"]) == {"near"} and np.isnan(found["attention"]).all()


def test_the_worths_standard_error_is_that_of_repeated_surveys():
    rng, site = np.random.default_rng(0), np.arange(200).repeat(2)
    errors = rng.normal(size=(400, 2, 200)).repeat(2, -1)
    found = [compared(a**2, (a + 0.4 * b) ** 2, site) for a, b in errors]
    rises = [each.rise for each in found]
    assert np.mean(rises) == pytest.approx(100 * (1.16**0.5 - 1), abs=0.5)
    assert np.mean([each.error for each in found]) == pytest.approx(np.std(rises), rel=0.1)
