"""What must hold for any survey, through whole algorithms and the real worker.

`make test-long` takes other cases, drawn from the seeds in SEEDS.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from deep_gnnwr.core.naming import quantile_name
from deep_gnnwr.core.recipes import RECIPES
from deep_gnnwr.core.storage.model_file import read_description
from deep_gnnwr.processing.algorithms.predictraster import OUTPUTS
from deep_gnnwr.tests.layers import CORNER, box_layer, predict, read, read_raster, run
from deep_gnnwr.tests.processing.surveys import CELL, CENTRES, SIDE, Case, Survey

CASES = [
    Case("grid", "skewed", "fast"),
    Case("lines", "percent", "balanced", size=40),
    Case("repeats", "counts", "fast", "counts", timed=True),
    Case("clusters", "zeros", "kriging"),
    Case("twins", "heights", "gwr"),
    Case("line", "levels", "fast", covariates=False),
]
if seeds := os.environ.get("SEEDS"):
    CASES = [Case.drawn(seed) for seed in range(*map(int, seeds.split(":")))]
PERCENTAGES = np.arange(0.5, 100)  # the middles of a hundred equal shares
FILE = "TEMPORARY_OUTPUT"


class Trial:
    """A model of a survey, and what it predicts."""

    def __init__(self, survey, folder, **outputs):
        self.survey, self.rasters = survey, survey.raster_files(folder)
        self.trained = run(
            "train", **survey.training(), RASTERS=self.rasters, MODEL=FILE, **outputs
        )
        self.threshold = float(np.quantile(survey.y, 0.7, method="nearest"))
        self.whole = self.predict(survey.places)
        self.area = box_layer(*CORNER, *np.add(CORNER, SIDE * CELL))
        self.model = {"MODEL": self.trained["MODEL"], "RASTERS": self.rasters}
        self.grid = {"EXTENT": self.area, "CELL_SIZE": CELL, "WHEN": "4" * survey.case.timed}

    def predict(self, rows, **parameters):
        return predict(
            self.trained["MODEL"],
            self.survey.layer(rows),
            RASTERS=self.rasters,
            QUANTILES=",".join(map(str, PERCENTAGES)),
            THRESHOLD=self.threshold,
            APPLICABILITY=True,
            **parameters,
        )


@pytest.fixture(scope="module", params=CASES, ids=str)
def trial(request, tmp_path_factory):
    outputs = {"REPORT": FILE, "OUTPUT": "memory:", "IMPORTANCE": "memory:"}
    return Trial(Survey(request.param), tmp_path_factory.mktemp("survey"), **outputs)


def assert_same(one, other, within, factor=1):
    """`within` is a share of the predicted SD."""
    scale = one["pred_sd"] + 1e-3 * one["pred_sd"].max()
    for name in ("pred_mean", "pred_sd"):
        assert np.max(np.abs(other[name] / factor - one[name]) / scale) <= within, name
    np.testing.assert_allclose(other["p_exceed"], one["p_exceed"], atol=within)


def test_training_gives_every_output(trial):
    rows = read(trial.trained["OUTPUT"])
    held = np.isfinite(rows["pred_mean"])
    assert len(held) == trial.survey.case.size and not rows["suspect"].any()
    errors = (rows["y"] - rows["pred_mean"])[held]
    assert trial.trained["RMSE"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-3)
    assert "</html>" in Path(trial.trained["REPORT"]).read_text(encoding="utf-8")
    assert trial.trained["IMPORTANCE"].featureCount() >= len(trial.survey.fields)


def test_quantiles_rise_and_agree_with_the_mean_and_the_exceedance(trial):
    mean, sd, above = (trial.whole[name] for name in ("pred_mean", "pred_sd", "p_exceed"))
    quantiles = np.column_stack([trial.whole[quantile_name(each)] for each in PERCENTAGES])
    assert np.isfinite(quantiles).all() and (np.diff(quantiles) >= 0).all()
    np.testing.assert_allclose(sd**2, trial.whole["pred_var"], rtol=1e-5)
    # The outermost shares can hide a tenth of an SD from the mean, and any part of the variance.
    slack = 1e-3 * trial.survey.y.std()
    assert np.max(np.abs(quantiles.mean(1) - mean) / (sd + slack)) < 0.12
    assert np.max(quantiles.std(1) / (sd + slack)) < 1.45
    assert 0.6 < np.quantile((quantiles.std(1) + slack) / (sd + slack), 0.8) < 1.1
    np.testing.assert_allclose((quantiles > trial.threshold).mean(1), above, atol=0.011)


def test_the_size_of_a_batch_changes_nothing(trial):
    for rows in ([0], [-1], slice(None, None, -7)):
        part = trial.predict(trial.survey.places[rows])
        assert_same({name: each[rows] for name, each in trial.whole.items()}, part, 1e-3)
        np.testing.assert_array_equal(part["outside"], trial.whole["outside"][rows])


def test_a_map_holds_what_its_cells_get_as_points(trial):
    given = {"CONSTANTS": "a=0.3; area=; soil=loam" * trial.survey.case.covariates}
    offered = read_description(trial.model["MODEL"]).outputs
    files = run(
        "predictraster",
        **trial.model | trial.grid | given | dict.fromkeys(offered, FILE),
        QUANTILES="5.5,94.5",
        THRESHOLD=trial.threshold,
    )
    points = trial.predict(trial.survey.places[: len(CENTRES)], **given, WHEN=trial.grid["WHEN"])
    cells = {OUTPUTS[name][1]: read_raster(files[name]).ravel() for name in offered}
    assert_same(points, cells, 2e-3)
    np.testing.assert_array_equal(cells["outside"], points["outside"])
    ends = np.concatenate([points[quantile_name(each)] for each in (5.5, 94.5)])
    bands = read_raster(files["QUANTILE_BANDS"]).ravel()
    np.testing.assert_allclose(bands, ends, atol=2e-3 * points["pred_sd"].max())


def test_the_order_of_rows_fields_and_rasters_changes_nothing(trial, tmp_path):
    survey = Survey(trial.survey.case)
    survey.reorder()
    assert_same(trial.whole, Trial(survey, tmp_path).whole, 1e-6)


def test_other_units_change_nothing(trial, tmp_path):
    survey = Survey(trial.survey.case)
    # Counts and presence have no unit, and only 1 and 100 are taken for the top of a share.
    factor = {"counts": 1, "binary": 1, "percent": 0.01}.get(survey.case.target, 1e-6)
    survey.convert(factor)
    # A conversion changes the last digits, which a long training can magnify.
    within = 0.15 if survey.case.preset in ("balanced", "thorough") else 0.05
    assert_same(trial.whole, Trial(survey, tmp_path).whole, within, factor)


def test_every_analysis_gives_numbers(trial):
    places = {"INPUT": trial.survey.layer(trial.survey.places[-12:]), "OUTPUT": "memory:"}
    has_network = RECIPES[trial.survey.case.preset].networks
    for name in ("coefficients", "explain") if has_network else ("coefficients",):
        result = run(name, **trial.model | trial.grid | places, OUTPUT_RASTER=FILE)
        columns = read(result["OUTPUT"])
        # A local R² is undefined where the target does not vary.
        for added in columns.keys() - {"local_r2", *places["INPUT"].fields().names()}:
            assert np.isfinite(columns[added]).all(), added
        assert np.isfinite(read_raster(result["OUTPUT_RASTER"])[0]).all()
    links = read(run("attention", **trial.model | places)["OUTPUT"])
    assert links["weight"].sum() == pytest.approx(12, abs=0.01)


def test_simulated_fields_are_whole(trial):
    if trial.survey.case.preset in ("gwr", "mgwr"):
        pytest.skip("GWR has no spatial correlation to draw from")
    drawn = run(
        "simulate",
        **trial.model | trial.grid,
        COUNT=5,
        ZONES=trial.area,
        THRESHOLD=trial.threshold,
        OUTPUT=FILE,
        ZONE_STATISTICS="memory:",
    )
    assert np.isfinite(read_raster(drawn["OUTPUT"])).all()
    assert all(np.isfinite(each).all() for each in read(drawn["ZONE_STATISTICS"]).values())


@pytest.mark.parametrize("case", CASES[3::4], ids=str)
def test_validation_scores_every_row(case, tmp_path):
    survey = Survey(replace(case, size=max(case.size, 60)))  # each fold needs enough rows
    result = run(
        "validate",
        **survey.training(),
        RASTERS=survey.raster_files(tmp_path),
        SCHEME=case.seed // 4 % 2,
        FOLDS=3,
        **{"REPORT": FILE, "OUTPUT": "memory:", "IMPORTANCE": "memory:"},
    )
    assert np.isfinite(read(result["OUTPUT"])["pred_mean"]).all()
    assert np.isfinite([result[name] for name in ("RMSE", "OLS_CRPS", "GWR_CRPS")]).all()
