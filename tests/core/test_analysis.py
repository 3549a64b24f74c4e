import esda
import libpysal
import numpy as np
import pytest

from deep_gnnwr.core import DeepGNNWR, InputError
from deep_gnnwr.core.analysis.applicability import Applicability
from deep_gnnwr.core.analysis.attention import links
from deep_gnnwr.core.analysis.autocorrelation import losh, morans_i, neighbour_weights
from deep_gnnwr.core.analysis.coefficients import LocalEffects
from deep_gnnwr.core.analysis.simulation import Simulation
from deep_gnnwr.core.data.schemes import Scheme
from deep_gnnwr.core.data.synthetic import example
from deep_gnnwr.tests.helpers import field, rmse, survey


def test_morans_i_and_losh_match_esda():
    x, _, coords = survey()
    values, theirs = x[:, 0] + coords[:, 0] / 900, libpysal.weights.KNN(coords, 8)
    theirs.transform = "r"
    ours, moran = neighbour_weights(coords), esda.Moran(values, theirs, permutations=0)
    np.testing.assert_allclose(morans_i(values, ours), (moran.I, moran.p_norm))
    np.testing.assert_allclose(losh(values, ours), esda.LOSH(theirs).fit(values).Hi)


@pytest.mark.parametrize(("case", "ratio"), [("linear", 1.0), ("nonlinear", 0.6)])
@pytest.mark.long
def test_effects_recover_the_truth_at_least_as_well_as_gwr(case, ratio):
    known, new, errors = example(case, 600, 0), example(case, 200, 1), []
    for preset in ("gwr", "balanced"):
        model = DeepGNNWR(preset).fit(known.covariates, known.columns["value"], known.coords)
        effects = LocalEffects(model.model_)(model.query(new.covariates, new.coords))
        errors.append(rmse(effects["b_x1"], new.columns["true_b1"]))
    assert errors[1] < ratio * errors[0]
    assert np.mean(np.abs(effects["b_x1"] - new.columns["true_b1"]) < 1.96 * effects["se_x1"]) > 0.8
    assert np.median(effects["b_x2"]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("preset", ["gwr", "balanced"])
def test_a_rare_flags_effect_shrinks_to_the_global_one(preset):
    x, y, coords = survey(200)
    flag = (np.linalg.norm(coords, axis=1) < 250).astype(float)
    covariates = {"a": x[:, 0], "flag": flag}
    model = DeepGNNWR(preset, bandwidth=40).fit(covariates, y + 5 * flag, coords)
    effect = LocalEffects(model.model_)(model.query(covariates, coords))["b_flag"]
    np.testing.assert_allclose(effect[coords.min(1) > 700], 5, atol=1.5)


@pytest.mark.long
def test_attention_links_two_distant_regions():
    known, new = example("two_regions", 1500, 0), example("two_regions", 600, 1)
    model = DeepGNNWR().fit(known.covariates, known.columns["value"], known.coords)
    found = links(model.model_, model.query(new.covariates, new.coords), new.coords)
    np.testing.assert_allclose(np.bincount(found["place"], found["weight"]), 1)
    asked, drawn = (
        new.columns["region"][found["place"]],
        known.columns["region"][found["sample_id"]],
    )
    far = (asked > 0) & (found["distance"] > 4000)
    # The twin region is a tenth of the area, but takes nearly all of the long-range weight.
    assert np.average(drawn[far] == 3 - asked[far], weights=found["attention"][far]) > 0.8


def test_applicability_tells_far_places_from_odd_covariates():
    x, y, coords = survey()
    model = DeepGNNWR("fast").fit(x, y, coords)
    query = model.query(
        [[0, 0], [0, 0], [9, 0], [9, 0]], [coords[0], (5000, 0), coords[0], (5000, 0)]
    )
    assert Applicability(model.model_)(query).tolist() == [0, 1, 2, 3]


def test_realisations_are_coherent_and_keep_each_cells_distribution():
    rng = np.random.default_rng(0)
    coords = rng.random((150, 2))
    y = np.exp(field(rng, coords, 0.3))
    model = DeepGNNWR().fit(None, y, coords)
    cells = np.vstack([rng.random((150, 2)), coords])
    cells = np.vstack([cells, cells[:150] + 0.003])
    query, simulate = model.query(None, cells), Simulation(model.model_, 1000, 0)
    draws, predicted = simulate(query), model.predict_distribution(None, cells)
    for level in (0.1, 0.5, 0.9):
        np.testing.assert_allclose(
            np.mean(draws < predicted.quantile(level)[:, None], 1), level, atol=0.07
        )
    correlation = np.corrcoef(draws)
    assert (
        np.median(correlation.diagonal(300))
        > 0.5
        > 0.1
        > np.median(np.abs(correlation.diagonal(1)))
    )
    assert rmse(draws[150:300], y[:, None]) < 0.35 * y.std()
    np.testing.assert_allclose(simulate(query[np.array([7, 3])]), draws[[7, 3]], rtol=1e-3)


class TestSchemes:
    metres = np.random.default_rng(0).uniform(0, 1000, (100, 2)).repeat(2, 0)
    site = np.arange(100).repeat(2)

    def splits(self, scheme, values=None):
        return scheme.splits(self.metres, self.site, values, np.random.default_rng(0))

    @pytest.mark.parametrize(
        ("scheme", "unit"),
        [
            (Scheme("random"), site),
            (Scheme("blocks", 3, "", 500), (metres - metres.min(0)) // 500 @ [1, 2]),
            (Scheme("groups"), site // 9),
        ],
    )
    def test_each_row_is_tested_once_and_its_unit_stays_together(self, scheme, unit):
        splits = self.splits(scheme, unit.astype(float))
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(200))
        assert all(not set(unit[train]) & set(unit[test]) for train, test in splits)

    def test_forward_folds_train_on_the_past_only(self):
        time = np.arange(200.0)[::-1] // 7
        splits = self.splits(Scheme("forward", 4), time)
        assert len(splits) == 4 and all(
            time[train].max() < time[test].min() for train, test in splits
        )

    def test_given_folds_only_train_on_empty_cells(self):
        ((train, test),) = self.splits(
            Scheme("given"), np.array([""] * 180 + ["test"] * 20, dtype=object)
        )
        assert (len(train), test.min()) == (180, 180)
        with pytest.raises(InputError, match="one fold"):
            self.splits(Scheme("given"), np.ones(200))
