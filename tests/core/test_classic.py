"""The classic presets against independent implementations."""

import numpy as np
import pytest
from mgwr.gwr import GWR
from mgwr.sel_bw import Sel_BW
from pykrige.ok import OrdinaryKriging

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.analysis.coefficients import LocalEffects
from deep_gnnwr.core.data.table import Table
from deep_gnnwr.tests.helpers import field, georgia, rmse

NAMES = ["PctRural", "PctPov", "PctBlack"]


@pytest.fixture(scope="module")
def counties():
    data = georgia()
    return (
        {name: data[name] for name in NAMES},
        data["PctBach"],
        np.column_stack([data["X"], data["Y"]]),
    )


def effects(x, y, coords, **settings):
    model = DeepGNNWR("gwr", **settings).fit(x, y, coords)
    return LocalEffects(model.model_)(model.query(x, coords))


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "bisquare"])
def test_gwr_matches_mgwr_at_a_fixed_bandwidth(counties, kernel):
    x, y, coords = counties
    width = 209_000 if kernel == "bisquare" else 87_000
    ours = effects(x, y, coords, gwr_kernel=kernel, adaptive=False, bandwidth=width)
    theirs = GWR(
        coords,
        y[:, None],
        np.column_stack(list(x.values())),
        width,
        kernel=kernel,
        fixed=True,
        n_jobs=1,
    )
    for name, expected in zip(["const", *NAMES], theirs.fit().params.T, strict=True):
        np.testing.assert_allclose(ours[f"b_{name}"], expected, atol=1e-4)


def test_gwr_matches_gwr4s_estimates_errors_and_local_r2(counties):
    ours, theirs = effects(*counties, bandwidth=90), georgia("georgia_BS_NN_listwise.csv")
    for name, there in zip(["const", *NAMES], ["Intercept", *NAMES], strict=True):
        np.testing.assert_allclose(ours[f"b_{name}"], theirs[f"est_{there}"], atol=1e-4)
        np.testing.assert_allclose(ours[f"se_{name}"], theirs[f"se_{there}"], atol=1e-4)
    np.testing.assert_allclose(ours["local_r2"], theirs["localR2"], atol=1e-4)


def test_the_automatic_bandwidth_is_as_good_as_mgwrs(counties):
    x, y, coords = counties
    data = (coords, y[:, None], np.column_stack(list(x.values())))
    widths = (
        DeepGNNWR("gwr").fit(x, y, coords).model_.panel.members[0].bandwidth,
        Sel_BW(*data, n_jobs=1).search(),
    )
    ours, theirs = (GWR(*data, round(width), n_jobs=1).fit().aicc for width in widths)
    assert ours < theirs + 1  # the criterion is jagged in the number of neighbours


@pytest.mark.parametrize(("size", "tolerance"), [(150, 2e-3), (900, 0.03)])
def test_kriging_matches_pykrige_with_the_same_variogram(size, tolerance):
    """The larger table is solved in patches, which only approximate the full system."""
    rng = np.random.default_rng(1)
    coords, asked = rng.random((size, 2)), rng.random((200, 2))
    y = field(rng, coords, 0.3) + rng.normal(0, 0.2, size)
    model = DeepGNNWR("kriging").fit(None, y, coords).model_
    kriging, scale = model.panel.predictors[0], model.panel.members[0].scale
    sizes = {
        name: float(kriging.kernel.log[name].exp())
        for name in ("space", "site", "noise", "exposure_noise")
    }
    nugget = sum(sizes.values()) - sizes["space"]
    query = model.query(Table(asked))
    ours = model.distribution(query)
    # In the kernel's own stretched space the range is 1, which PyKrige calls 3.
    known, new = (
        kriging.kernel.position("space", kriging.features(points)).numpy()
        for points in (model.panel.samples.points, query.points)
    )
    variogram = {
        "psill": sizes["space"] * scale.spread**2,
        "range": 3,
        "nugget": nugget * scale.spread**2,
    }
    mean, variance = OrdinaryKriging(*known.T, model.y, "exponential", variogram).execute(
        "points", *new.T
    )
    assert rmse(ours.mean, mean) < tolerance * y.std()
    # Among the samples, users get PyKrige's spread times one factor, which is near 1 here.
    ratio = np.sqrt(ours.variance / variance)[query.distance.numpy() < model.reach]
    np.testing.assert_allclose(ratio, np.median(ratio), rtol=2 * tolerance)
    assert np.median(ratio) == pytest.approx(1, abs=0.1)
