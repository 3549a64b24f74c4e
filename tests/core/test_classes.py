"""A target of classes: known truths, and independent implementations."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics
from sklearn.tree import ExtraTreeClassifier
from torch import tensor

from deep_gnnwr.core import DeepGNNWR, InputError, sizes
from deep_gnnwr.core.data.folds import deal
from deep_gnnwr.core.data.target_cells import kind_for
from deep_gnnwr.core.members.classes.boosting import Nodes
from deep_gnnwr.core.recipes import RECIPES
from deep_gnnwr.core.targets.categorical import class_scores
from deep_gnnwr.core.targets.classes import Classes

NAMES = np.array(["bog", "heath", "wood"], dtype=object)


def habitats(size, seed=0):
    """A covariate, classes, places, and the true probabilities."""
    rng = np.random.default_rng(seed)
    coords, x = rng.uniform(0, 1000, (size, 2)), rng.normal(size=(size, 1))
    truth = softmax(np.column_stack([2 * x, 2 * np.sin(coords / 150)]), 1)
    return x, NAMES[(truth.cumsum(1) < rng.random((size, 1))).sum(1)], coords, truth


@pytest.fixture(scope="module")
def model():
    return DeepGNNWR().fit(*habitats(500)[:3])


def test_the_probabilities_are_near_the_truth_and_calibrated(model):
    x, y, coords, truth = habitats(3000, seed=1)
    p, seen = model.predict_proba(x, coords), y[:, None] == model.classes_
    assert np.abs(p - truth).mean() < 0.08  # the overall shares are off by 0.26
    for low in (0, 0.2, 0.4, 0.6, 0.8):
        some = (p >= low) & (p < low + 0.2)
        assert seen[some].mean() == pytest.approx(p[some].mean(), abs=0.07)
    assert model.description_.scores["brier"] == pytest.approx(
        np.square(p - seen).sum(1).mean(), abs=0.04
    )
    assert model.score(x, y, coords) == np.mean(model.predict(x, coords) == y)


def test_far_away_only_the_covariates_and_the_shares_count(model):
    x, _, _, truth = habitats(20_000, seed=2)
    for value in (-1, 0, 1):
        far = model.predict_proba(np.full((3, 1), value), [[-3e4, 0], [500, 9e4], [1e6, 1e6]])
        assert np.abs(far - truth[np.abs(x[:, 0] - value) < 0.1].mean(0)).max() < 0.12
        assert np.ptp(far, axis=0).max() < 0.001


def test_a_transect_out_of_the_survey_has_no_steps(model):
    coords = np.column_stack([np.arange(300, 1400, 0.25), np.full(4400, 420)])
    assert np.abs(np.diff(model.predict_proba(np.zeros((4400, 1)), coords), axis=0)).max() < 0.02


def test_an_unknown_covariate_makes_it_less_sure(model):
    x, _, coords, _ = habitats(300, seed=3)
    known, unknown = (model.predict_proba(each, coords).max(1).mean() for each in (x, x * np.nan))
    assert unknown < known - 0.05


def test_a_saved_model_predicts_and_draws_the_same(model, tmp_path):
    x, _, coords, _ = habitats(20, seed=4)
    model.save(tmp_path / "m.gnnwr")
    predicted = DeepGNNWR.load(tmp_path / "m.gnnwr").predict_distribution(x, coords)
    np.testing.assert_array_equal(predicted.probabilities, model.predict_proba(x, coords))
    drawn = predicted.sample(4000)[..., None] == [1, 2, 3]
    np.testing.assert_allclose(drawn.mean(1), predicted.probabilities, atol=0.035)
    with pytest.raises(InputError, match="no order"):
        predicted.quantile(0.5)


def test_a_class_of_one_row_is_kept_with_patches_time_codes_and_repeats(monkeypatch):
    monkeypatch.setattr(sizes, "ONE_SYSTEM", 100)
    x, y, coords, truth = habitats(240)
    y[7], coords[200:] = "dune", coords[:40]
    X = {"x": x[:, 0], "farm": [f"farm {row % 15}" for row in range(240)]}
    model = DeepGNNWR(steps=5).fit(X, y, coords, time=np.arange(240) % 4)
    p = model.predict_proba(X, coords, time=1)
    assert model.classes_.tolist() == ["bog", "dune", "heath", "wood"] and p.min() > 0
    assert p[:, 1].mean() < 0.03 and np.corrcoef(p[:200, 0], truth[:200, 0])[0, 1] > 0.8
    assert any("'dune' (1)" in each for each in model.description_.decisions)


def test_rare_classes_are_spread_over_the_folds():
    classes = np.repeat([0, 1, 2], [100, 6, 12])
    fold = deal(np.arange(118), 6, np.random.default_rng(0), classes)
    assert [np.bincount(fold[classes == n]).tolist() for n in (1, 2)] == [[1] * 6, [2] * 6]


def test_the_scores_are_scikit_learns():
    _, y, _, p = habitats(400)
    p = softmax(np.log(p).round(), 1)  # with ties
    scores = class_scores(np.searchsorted(NAMES, y), p)
    assert scores == pytest.approx(
        {
            "brier": sum(metrics.brier_score_loss(y == n, p[:, k]) for k, n in enumerate(NAMES)),
            "log_loss": metrics.log_loss(y, p),
            "accuracy": metrics.accuracy_score(y, NAMES[p.argmax(1)]),
            "auc": metrics.roc_auc_score(y, p, multi_class="ovr", average="weighted"),
        }
    )


def test_stored_trees_predict_as_scikit_learns():
    _, y, coords, _ = habitats(300)
    x, orders = coords.astype(np.float32), np.array([[0, 1], [1, 0]])
    trees = [
        ExtraTreeClassifier(min_samples_leaf=3, random_state=0).fit(x[:200, e], y[:200])
        for e in orders
    ]
    nodes = Nodes.of([(tree.tree_, seen) for tree, seen in zip(trees, orders, strict=True)])
    expected = np.mean([t.predict_proba(x[:, e]) for t, e in zip(trees, orders, strict=True)], 0)
    np.testing.assert_allclose(nodes(tensor(x)), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("cells", "kind", "labels"),
    [
        (["Loam", "loam ", "Loam", "clay", ""], "classes", ["clay", "Loam"]),
        (["unit 10", "unit 9"], "classes", ["unit 9", "unit 10"]),
        (["forest", "non-forest"], "classes", ["non-forest", "forest"]),
        (["010", "002"], "classes", ["2", "10"]),
        (["TRUE", "FALSE", ""], "presence", ["0", "1"]),
        (["1", "2", "n.d."], "automatic", ["1", "2", "n.d."]),
    ],
)
def test_words_are_classes_and_numbers_with_a_remark_are_not(cells, kind, labels):
    cells = np.array(cells, dtype=object)
    assert (kind_for(cells, "automatic", RECIPES["fast"]), Classes.labels_in(cells)) == (
        kind,
        labels,
    )
