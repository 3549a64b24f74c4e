"""What makes maps fast must not show in them."""

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.members.abilities import Correlating
from deep_gnnwr.core.numerics import lattice
from deep_gnnwr.core.numerics.distances import decay, squared_distances
from deep_gnnwr.tests.helpers import coverage, field, survey


def grid(cells, low=0, high=1000):
    steps = np.linspace(low, high, cells)
    return np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)


@pytest.mark.parametrize("smoothness", [0.5, 1.5])
@pytest.mark.parametrize("axes", [2, 5])
def test_the_decay_and_its_written_gradient_are_materns(smoothness, axes):
    a, b, rate = (
        torch.tensor(np.random.default_rng(n).random(shape), requires_grad=True)
        for n, shape in enumerate([(2, 4, axes), (2, 3, axes), (2, 1, 1)])
    )

    def kernel(a, b, rate):
        return decay(squared_distances(a, b).sqrt(), rate, smoothness)

    d = torch.cdist(a, b) * rate
    torch.testing.assert_close(kernel(a, b, rate), (1 + d * (smoothness > 1)) * (-d).exp())
    assert torch.autograd.gradcheck(kernel, (a, b, rate))


def test_the_lattice_spares_most_places_and_misses_no_peak():
    rng, asked = np.random.default_rng(0), []
    samples, heights, place = KDTree(rng.random((15, 2))), rng.normal(size=15), grid(300, 0, 1)

    def peaks(place):
        asked.append(len(place))
        return (
            np.exp(-20 * np.linalg.norm(place[:, None] - samples.data, axis=2)) @ heights[:, None]
        )

    found = lattice.on_lattice(peaks, np.ones_like, place, samples)
    assert sum(asked) < len(place) / 10
    assert np.abs(found - peaks(place)).max() < lattice.MIDPOINT_ERROR / 2


def floored(rng, coords):
    return np.maximum(field(rng, coords, 300) + rng.normal(0, 0.1, len(coords)), 0), None


def skewed(rng, coords):
    return np.exp(field(rng, coords, 200) + rng.normal(0, 0.2, len(coords))), None


def smooth(rng, coords):
    return np.sin(coords[:, 0] / 90) * np.cos(coords[:, 1] / 120), None


def stepped(rng, coords):
    x = rng.normal(size=(len(coords), 1))
    return 3 * (x[:, 0] > 0) + field(rng, coords, 200) + rng.normal(0, 0.1, len(coords)), x


@pytest.mark.parametrize(
    ("make", "rows", "settings"),
    [
        (floored, 120, {}),
        (skewed, 200, {"neighbours": 12}),
        (smooth, 700, {"preset": "kriging"}),
        (stepped, 200, {"network": False}),
    ],
)
def test_a_fine_map_is_within_two_percent_of_an_sd_of_its_cells_one_by_one(make, rows, settings):
    rng = np.random.default_rng(0)
    coords = np.r_[rng.uniform(0, 1000, (rows - 40, 2)), rng.normal(400, 15, (40, 2))]
    y, x = make(rng, coords)
    model, cells = DeepGNNWR(**settings).fit(x, y, coords), grid(256, -100, 500)
    new = None if x is None else rng.normal(size=(len(cells), 1))

    def predicted(parts):
        each = [model.predict_distribution(None if x is None else new[p], cells[p]) for p in parts]
        columns = [np.c_[e.mean, np.sqrt(e.variance), e.quantile([0.05, 0.95])] for e in each]
        return np.vstack(columns)

    every, some = np.arange(len(cells)), rng.permutation(len(cells))[:9000]
    exact = predicted(np.array_split(some, 5))  # too few for a lattice
    for tiles in (1, 7):
        errors = np.abs(predicted(np.array_split(every, tiles))[some] - exact) / exact[:, 1:2]
        assert 1e-4 < errors[:, :2].max() < 0.02 and errors.max() < 0.05


@pytest.fixture(scope="module")
def large():
    x, y, coords = survey(1400)
    model = DeepGNNWR("fast", network=False).fit(x[:700], y[:700], coords[:700])
    return model, x[700:], y[700:], coords[700:]


def test_the_quick_mean_is_that_of_krigings_own_weights(large):
    estimator, x, _, coords = large
    kriging, query = estimator.model_.panel.able(Correlating), estimator.query(x, coords).points
    z = kriging.scale.forward(kriging.samples.y).numpy()
    mean = kriging.scale.forward(kriging.estimate(query).mean)
    assert kriging.variance_patches
    np.testing.assert_allclose(mean, kriging.weights(query) @ z, atol=2e-3)


def test_a_variance_from_small_patches_holds_and_grows_with_the_unknown(large):
    model, x, y, coords = large
    usual = model.predict_distribution(x, coords)
    assert coverage(usual, y) == pytest.approx(0.9, abs=0.04)
    for other in ((x + 5, coords), (x, coords + 1500)):
        assert np.median(model.predict_distribution(*other).variance / usual.variance) > 1.1


def test_a_network_that_adds_nothing_is_left_out_unless_it_was_set_up():
    x, y, coords = survey(300)
    idle, asked = (DeepGNNWR(**e).fit(x, y, coords).description_ for e in ({}, {"neighbours": 17}))
    assert idle.shares["network"] == 0 < asked.shares["network"]
    assert idle.findings.worth["network"].verdict == "Not used" and idle.gates
    assert idle.scores["crps"] < 1.01 * asked.scores["crps"]


def test_a_network_that_only_knows_the_shape_is_kept():
    rng = np.random.default_rng(0)
    coords = rng.uniform(0, 1000, (1200, 2))
    y = field(rng, coords, 300) / 3 + rng.choice([-1, 1], 1200) + rng.normal(0, 0.1, 1200)
    assert DeepGNNWR().fit(None, y, coords).description_.shares["network"] > 0


def test_a_tiny_tables_forest_gives_a_rare_class_its_whole_effect():
    rng = np.random.default_rng(0)
    coords, x = rng.uniform(0, 1000, (80, 2)), (np.arange(80) < 10)[:, None] * 1.0
    model = DeepGNNWR(target_scale="plain").fit(x, 2 * x[:, 0] + rng.normal(0, 0.1, 80), coords)
    (trend,) = (e.trend for e in model.model_.panel.members if e.name == "trees with kriging")
    without, with_it = trend.scale.inverse(trend(model.query([[0], [1]], coords[:2]).points))
    assert with_it - without == pytest.approx(2, abs=0.1)


def test_a_tiny_table_gets_a_forest_that_finds_a_threshold():
    rng = np.random.default_rng(0)
    coords, x = rng.uniform(0, 1000, (460, 2)), rng.normal(size=(460, 3))
    y = 2.0 * (x[:, 0] > 0) + rng.normal(0, 0.3, 460)
    model = DeepGNNWR().fit(x[:60], y[:60], coords[:60])
    (trend,) = (e.trend for e in model.model_.panel.members if e.name == "trees with kriging")
    points = model.query(x[60:], coords[60:]).points
    left = trend.scale.inverse(trend(points)).numpy() - y[60:]
    assert left.std() < 0.9 * np.std(np.polyval(np.polyfit(x[:, 0], y, 1), x[:, 0]) - y)
