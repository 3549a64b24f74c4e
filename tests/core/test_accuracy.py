"""The default model against known truths."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor

from deep_gnnwr.core import DeepGNNWR, Settings
from deep_gnnwr.core.analysis.attention import links
from deep_gnnwr.core.data.synthetic import example, river
from deep_gnnwr.core.data.table import Context, Table
from deep_gnnwr.core.ensemble.panel import Panel
from deep_gnnwr.core.members import learner, solver
from deep_gnnwr.core.progress import SILENT
from deep_gnnwr.core.recipes import RECIPES
from deep_gnnwr.core.training.fitting import fit
from deep_gnnwr.core.training.planning import make_plan
from deep_gnnwr.core.training.survey import usable_rows
from deep_gnnwr.tests.helpers import coverage, field, meuse, rmse, survey


@pytest.mark.parametrize("repeats", [1, 6])
def test_pure_noise_scores_no_better_than_its_mean(repeats):
    """Rows at one location share their noise, which would leak if they were split between folds."""
    rng = np.random.default_rng(repeats)
    coords, y = (
        rng.random((240 // repeats, 2)).repeat(repeats, 0),
        rng.normal(size=240 // repeats).repeat(repeats),
    )
    model = DeepGNNWR().fit(rng.normal(size=(240, 3)), y + rng.normal(0, 0.1, 240), coords)
    assert model.description_.scores["r2"] < 0.03
    new = model.predict_distribution(rng.normal(size=(500, 3)), rng.random((500, 2)))
    assert 0.8 < coverage(new, rng.normal(size=500)) < 0.97


@pytest.mark.parametrize(
    "name", ["kriging", "boosting", "regression", "network", "gwr", "universal"]
)
def test_a_folds_member_learns_nothing_from_the_rows_that_it_predicts(name):
    """With those rows' values changed, it comes out the same, and the other folds' do not."""
    x, y, coords = survey(180)
    y, settings = y + 4 * (x[:, 1] > 0), Settings(distribution="diffusion", steps=2)
    table = Table(coords, {"a": x[:, 0], "b": x[:, 1]})
    rows = usable_rows(table, y, Context(), settings, SILENT)
    _, plan = make_plan(rows, Context(), settings, SILENT)
    # Six trees and two steps leave nothing for the held-out rows to stop early.
    held, shuffled = np.flatnonzero(plan.held[0]), plan.samples.y.clone()
    change = 10 if name == "gwr" else 0.3  # its bandwidth is a whole number, and slow to move
    shuffled[held] += change * torch.tensor(np.random.default_rng(0).normal(size=len(held)))
    answers = []
    with mock.patch.dict(RECIPES, balanced=replace(RECIPES["balanced"], trees=6)):
        for values in (plan.samples.y, shuffled):
            changed = replace(plan, samples=replace(plan.samples, y=values))
            (trained,) = learner(name).fit(changed, np.random.default_rng(0), SILENT)[:1]
            panels = (Panel([trained.for_fold(n, 6)], plan.without(plan.held[0])) for n in (0, 5))
            points, asked = plan.samples.points[held], torch.ones(len(held), 1, dtype=bool)
            estimates = [panel.estimates(points, asked, shaped=True) for panel in panels]
            answers.append(
                [np.hstack([c for c in vars(e).values() if c is not None]) for e in estimates]
            )
    np.testing.assert_allclose(answers[0][0], answers[1][0], rtol=1e-5, atol=1e-5)
    assert not np.allclose(answers[0][1], answers[1][1], rtol=1e-5, atol=1e-5)


def test_a_held_out_row_is_no_sample_of_the_model_that_predicts_it():
    rng = np.random.default_rng(0)
    table = Table(rng.random((40, 2)).repeat(3, 0))
    result = fit(table, rng.normal(size=120), Context(), Settings("fast"), SILENT)
    assert sorted(result.model.held) == list(range(120))
    assert all(fold.query.distance.min() > 0 for fold in result.folds)


@pytest.mark.parametrize("stretch", [1, 6])
def test_without_covariates_it_is_close_to_kriging_with_the_true_covariance(stretch):
    ratios = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        coords = rng.random((1200, 2))
        warped = coords @ [[0.8, 0.6], [-0.6, 0.8]] * (1, stretch)
        y = field(rng, warped, 0.4) + rng.normal(0, 0.2, 1200)
        kernel = np.exp(-np.linalg.norm(warped[:, None] - warped[:200], axis=2) / 0.4)
        best = kernel[200:] @ np.linalg.solve(kernel[:200] + 0.04 * np.eye(200), y[:200])
        predicted = (
            DeepGNNWR().fit(None, y[:200], coords[:200]).predict_distribution(None, coords[200:])
        )
        ratios.append(rmse(predicted.mean, y[200:]) / rmse(best, y[200:]))
        assert 0.83 < coverage(predicted, y[200:]) < 0.96
    assert np.mean(ratios) < 1.05  # ignoring the stretch of 6 costs about 15%


def test_it_beats_boosted_trees_on_thresholds():
    rng = np.random.default_rng(0)
    coords, x = rng.random((1500, 2)), rng.normal(size=(1500, 8))
    y = (
        2 * (x[:, 0] > 0.5) * (x[:, 1] > 0)
        + 1.5 * (x[:, 2] > 0)
        + 0.6 * field(rng, coords, 0.2)
        + rng.normal(0, 0.3, 1500)
    )
    both = np.hstack([x, coords])
    trees = (
        HistGradientBoostingRegressor(min_samples_leaf=5, max_depth=4)
        .fit(both[:400], y[:400])
        .predict(both[400:])
    )
    ours = DeepGNNWR().fit(x[:400], y[:400], coords[:400]).predict(x[400:], coords[400:])
    assert rmse(ours, y[400:]) < rmse(trees, y[400:])


def test_the_variance_follows_the_true_noise():
    known, new = example("noise", 1200, 0), example("noise", 1000, 1)
    predicted = (
        DeepGNNWR()
        .fit(known.covariates, known.columns["value"], known.coords)
        .predict_distribution(new.covariates, new.coords)
    )
    assert np.corrcoef(np.sqrt(predicted.variance), new.columns["true_sd"])[0, 1] > 0.85
    assert 0.86 < coverage(predicted, new.columns["value"]) < 0.94


def test_grades_get_their_true_probabilities():
    rng, cuts = np.random.default_rng(0), np.array([-1.0, 0, 1])
    coords, x = rng.random((1500, 2)), rng.normal(size=(1500, 1))
    latent = np.sin(4 * coords[:, 0]) + 0.7 * x[:, 0]
    y = np.digitize(latent + rng.normal(0, 0.6, 1500), cuts)
    model = DeepGNNWR("fast").fit(x[:600], y[:600], coords[:600])
    predicted = model.predict_distribution(x[600:], coords[600:])
    for grade, cut in enumerate(cuts):
        assert rmse(predicted.cdf(grade), stats.norm.cdf(cut, latent[600:], 0.6)) < 0.07
    assert set(predicted.sample(5).ravel()) == {0, 1, 2, 3}


def test_attention_links_two_distant_regions_that_behave_alike():
    known, new = example("two_regions", 1000, 0), example("two_regions", 600, 1)
    inside, errors, twin_weights = new.columns["region"] > 0, [], []
    for attention in (True, False):
        model = DeepGNNWR(blend=False, attention=attention).fit(
            known.covariates, known.columns["value"], known.coords
        )
        predicted = model.predict(new.covariates, new.coords)
        errors.append(rmse(predicted[inside], new.columns["true_mean"][inside]))
        found = links(model.model_, model.query(new.covariates, new.coords), new.coords)
        ends = new.columns["region"][found["place"]] * known.columns["region"][found["sample_id"]]
        twin_weights.append(found["attention"][ends == 2].sum() / inside.sum())
    assert errors[0] < 0.8 * errors[1]
    assert twin_weights[0] > 0.05 and twin_weights[1] == 0


class TestMeuse:
    data, coords = meuse()

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls):
        return DeepGNNWR().fit(None, cls.data["zinc"], cls.coords)

    @pytest.mark.parametrize("radius", [3_000, 6_000, 1e6])
    def test_far_away_the_mean_settles_and_the_interval_widens(self, model, radius):
        angles = np.linspace(0, 2 * np.pi, 36)
        ring = self.coords.mean(0) + radius * np.column_stack([np.cos(angles), np.sin(angles)])
        far, near = (
            model.predict_distribution(None, places) for places in (ring, self.coords + 20)
        )
        far_width, near_width = (np.diff(each.quantile([0.05, 0.95])) for each in (far, near))
        assert self.data["zinc"].min() < far.mean.min() and far.mean.max() < self.data["zinc"].max()
        assert far_width.min() > 1.5 * np.median(near_width)
        assert far.quantile(0.001).min() >= 0

    @pytest.mark.long
    def test_unknown_fields_still_give_intervals_that_hold(self):
        x = np.column_stack([self.data[name] for name in ("copper", "lead", "elev", "dist")])
        fold, covered = np.random.default_rng(0).permutation(len(x)) % 4, []
        for held in (fold == each for each in range(4)):
            model = DeepGNNWR().fit(x[~held], self.data["zinc"][~held], self.coords[~held])
            covered.append(
                coverage(
                    model.predict_distribution(None, self.coords[held]), self.data["zinc"][held]
                )
            )
        assert 0.85 <= np.mean(covered) <= 0.95


@pytest.mark.parametrize(("preset", "size"), [("balanced", 200), ("fast", 900), ("kriging", 900)])
def test_a_map_has_no_seams(preset, size):
    """A jump stays as large when the step shrinks, whereas a slope's step shrinks with it."""
    rng = np.random.default_rng(0)
    coords = rng.random((size, 2))
    model = DeepGNNWR(preset).fit(coords[:, :1] ** 2, field(rng, coords, 0.2), coords)
    largest = []
    for count in (1000, 8000):
        line = np.linspace((0.4, 0.3), (0.6, 0.4), count)
        predicted = model.predict_distribution(line[:, :1] ** 2, line)
        largest.append(np.abs(np.diff([predicted.mean, np.sqrt(predicted.variance)])).max(1))
    assert (largest[1] < 0.3 * largest[0]).all()


@pytest.mark.parametrize("noise", [0, 0.03, 0.3])
def test_single_precision_does_not_show_in_the_results(noise, monkeypatch):
    rng = np.random.default_rng(0)
    coords, x = rng.random((700, 2)), rng.normal(size=(700, 2))
    y = np.sin(5 * coords[:, 0]) + np.tanh(x[:, 0]) + rng.normal(0, noise, 700)
    model = DeepGNNWR("fast", network=False).fit(x[:400], y[:400], coords[:400])
    usual = model.predict_distribution(x, coords)
    monkeypatch.setattr(solver.KrigingPredictor, "dtype", torch.float64)
    model.model_ = replace(
        model.model_, panel=replace(model.model_.panel)
    )  # without its solved patches
    exact = model.predict_distribution(x, coords)
    assert (np.abs(usual.mean - exact.mean) < 0.01 * np.sqrt(exact.variance)).all()
    np.testing.assert_allclose(usual.variance, exact.variance, rtol=0.01)


@pytest.mark.long
def test_accuracy_has_no_cliff_where_one_solve_gives_way_to_patches():
    rng = np.random.default_rng(0)
    coords, x = rng.random((3100, 2)), rng.normal(size=(3100, 5))
    y = np.tanh(x[:, 0] * x[:, 1]) + np.sin(2 * x[:, 2]) + field(rng, coords, 0.3)
    y += rng.normal(0, 0.3, 3100)
    whole, patched = (
        DeepGNNWR(network=False)
        .fit(x[:rows], y[:rows], coords[:rows])
        .predict(x[2600:], coords[2600:])
        for rows in (2500, 2501)
    )
    assert rmse(patched, y[2600:]) < 1.05 * rmse(whole, y[2600:])


def test_intervals_hold_in_a_hole():
    rng = np.random.default_rng(0)
    coords = rng.random((5000, 2))
    y, inside = field(rng, coords, 0.08, 3000), (np.abs(coords % 0.34 - 0.17) < 0.08).all(1)
    predicted = (
        DeepGNNWR("fast")
        .fit(None, y[~inside], coords[~inside])
        .predict_distribution(None, coords[inside])
    )
    assert 0.83 < coverage(predicted, y[inside]) < 0.96


def test_time_lets_stations_borrow_from_the_same_day():
    rng = np.random.default_rng(0)
    stations, days = rng.random((50, 2)), 30
    daily = np.array([2 * rng.normal() + field(rng, stations, 1.0) for _ in range(days)])
    y = (daily + 0.4 * rng.normal(size=50) + rng.normal(0, 0.2, daily.shape)).ravel()
    coords, time, new = (
        np.tile(stations, (days, 1)),
        np.arange(days).repeat(50),
        np.tile(np.arange(50) >= 35, days),
    )
    model = DeepGNNWR("fast").fit(None, y[~new], coords[~new], time=time[~new])
    predicted = model.predict_distribution(None, coords[new], time=time[new])
    assert rmse(predicted.mean, y[new]) < 0.35 * y.std()
    assert 0.8 < coverage(predicted, y[new]) < 0.97  # fifteen stations say little more than that


def test_distance_along_a_river_beats_a_straight_line():
    known, new = river(300, 0), river(500, 1)
    errors = [
        rmse(
            DeepGNNWR("fast")
            .fit(None, known.columns["value"], known.coords, lines=lines)
            .predict(None, new.coords),
            new.columns["true_mean"],
        )
        for lines in (known.lines, [])
    ]
    assert errors[0] < 0.4 * errors[1]


def test_the_lstm_can_scan_by_a_field():
    data = example("noise", 150, 0)
    height = data.coords[:, 1] + data.columns["x1"]
    model = DeepGNNWR("fast", lstm_order="field", blend=False).fit(
        None, data.columns["value"], data.coords, order=height
    )
    usual, flipped, absent = (
        model.predict(None, data.coords, order=order) for order in (height, -height, None)
    )
    assert not np.allclose(usual, flipped)
    np.testing.assert_allclose(usual, absent, atol=1e-5)  # the nearest sample's order stands in
