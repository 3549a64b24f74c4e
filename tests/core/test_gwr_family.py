"""GWR's diagnostics, its logistic and Poisson forms and multiscale GWR, against mgwr."""

import numpy as np
import pytest
from mgwr.diagnostics import get_AICc
from mgwr.gwr import GWR, MGWR
from mgwr.sel_bw import Sel_BW
from spglm.family import Binomial, Gaussian, Poisson
from spglm.glm import GLM

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.data.synthetic import three_scales
from deep_gnnwr.core.members import smoothers
from deep_gnnwr.tests.helpers import georgia, rmse, shipped, survey, table


def counties(names):
    data = georgia()
    return {n: data[n] for n in names}, data["PctBach"], np.column_stack([data["X"], data["Y"]])


def tokyo():
    data = table(shipped("libpysal", "examples/tokyo/Tokyomortality.csv"))
    x = {name: data[name] for name in ("OCC_TEC", "OWNH", "POP65", "UNEMP")}
    coords = np.column_stack([data["X_CENTROID"], data["Y_CENTROID"]])
    return x, data["db2564"], coords, data["eb2564"]


def yes_or_no(size=300):
    rng, (x, _, coords) = np.random.default_rng(1), survey(size)
    odds = np.exp((coords[:, 0] / 250 - 1.5) * x[:, 0] + 0.5 * x[:, 1])
    return {"a": x[:, 0], "b": x[:, 1]}, 1.0 * (rng.random(size) < odds / (1 + odds)), coords, None


def stacked(columns, prefix, names):
    return np.column_stack([columns[f"{prefix}_{name}"] for name in ("const", *names)])


CASES = {
    "georgia": (lambda: (*counties(["PctRural", "PctPov", "PctBlack"]), None), Gaussian, ""),
    "tokyo": (tokyo, Poisson, "rr"),
    "yes or no": (yes_or_no, Binomial, "or"),
}


@pytest.mark.parametrize("case", CASES)
def test_gwr_and_its_diagnostics_match_mgwr(case):
    (load, family, ratio), close = CASES[case], np.testing.assert_allclose
    x, y, coords, exposure = load()
    extras = {} if exposure is None else {"exposure": exposure}
    kind = "counts" if extras else "automatic"
    model = DeepGNNWR("gwr", distribution=kind).fit(x, y, coords, **extras)
    data = (coords, y[:, None], np.column_stack(list(x.values())))
    given = {"family": family(), "offset": exposure[:, None] if extras else None}
    assert model.bandwidth_ == pytest.approx(Sel_BW(*data, n_jobs=1, **given).search(), abs=1)
    theirs = GWR(*data, model.bandwidth_, n_jobs=1, **given).fit(tol=1e-9)
    ours, found = model.coefficients(x, coords, **extras), model.regression_
    close([model.aicc_, model.enp_], [theirs.aicc, theirs.ENP], rtol=1e-3)
    close(found.fitness.adjusted_r2, theirs.adj_D2, atol=1e-3)
    close(stacked(ours, "b", x), theirs.params, atol=1e-3)
    # For least squares our noise has GWR4's degrees of freedom, which is mgwr's other option.
    errors = GWR(*data, model.bandwidth_, sigma2_v1=False, n_jobs=1, **given).fit(tol=1e-9)
    close(stacked(ours, "t", x), errors.tvalues, atol=5e-3)
    signs = np.sign(errors.filter_tvals(critical_t=theirs.critical_tval()))
    assert np.mean(stacked(ours, "sig", x) == signs) > 0.998
    close(ours["local_cn"], theirs.local_collinearity()[2][:, 0], rtol=1e-3)
    close(model.predict(x, coords, **extras), theirs.predy[:, 0], rtol=5e-3, atol=5e-3)
    if ratio:
        close(stacked(ours, ratio, x), np.exp(theirs.params), rtol=2e-3)
    plain = GLM(*data[1:], **given).fit(tol=1e-9)
    close([term.estimate for term in found.global_terms], plain.params, atol=1e-3)
    close([term.error for term in found.global_terms], plain.bse, rtol=1e-3)
    close([term.p for term in found.global_terms], plain.pvalues, atol=5e-3)
    close(found.global_fitness.aicc, get_AICc(plain), rtol=1e-3)


def test_multiscale_gwr_matches_mgwr_on_georgia(tmp_path):
    x, y, coords = counties(["PctFB", "PctBlack", "PctRural"])
    x, y = {name: (v - v.mean()) / v.std() for name, v in x.items()}, (y - y.mean()) / y.std()
    DeepGNNWR("mgwr").fit(x, y, coords).save(tmp_path / "m.gnnwr")
    model = DeepGNNWR.load(tmp_path / "m.gnnwr")
    widths = list(model.regression_.bandwidths.values())
    # What the search of mgwr 2.2 gives, which takes too long to repeat here.
    assert widths == [101, 101, 117, 157]
    data = (coords, y[:, None], np.column_stack(list(x.values())))
    selector = Sel_BW(*data, multi=True, n_jobs=1)
    selector.search(multi_bw_min=widths, multi_bw_max=widths, tol_multi=1e-7, init_multi=117)
    theirs, ours = MGWR(*data, selector, n_jobs=1).fit(), model.coefficients(x, coords)
    close = np.testing.assert_allclose
    close(stacked(ours, "b", x), theirs.params, atol=1e-3)
    close(stacked(ours, "se", x), theirs.bse, rtol=5e-3)
    close(list(model.regression_.parameters.values()), theirs.ENP_j, atol=0.01)
    close([model.aicc_, model.regression_.fitness.adjusted_r2], [theirs.aicc, theirs.adj_R2], 1e-3)
    close(ours["local_cn"], theirs.local_collinearity()[0][:, 0], rtol=1e-3)
    assert np.mean(stacked(ours, "sig", x) == np.sign(theirs.filter_tvals())) > 0.995


@pytest.mark.parametrize(
    "settings",
    [{}, {"gwr_kernel": "gaussian", "bandwidth": 60}, {"adaptive": False, "bandwidth": 5000}],
    ids=str,
)
def test_a_large_tables_shortcuts_give_what_the_exact_sums_do(settings, monkeypatch):
    known, new = three_scales(0, 22), three_scales(1, 9)
    coords = known.coords + np.random.default_rng(0).uniform(-200, 200, known.coords.shape)
    monkeypatch.setattr(smoothers, "EXACT_ROWS", 100)
    model = DeepGNNWR("mgwr", **settings).fit(known.covariates, known.columns["value"], coords)
    quick, enp = model.coefficients(new.covariates, new.coords), model.enp_
    monkeypatch.undo()
    del vars(model.model_.panel)["predictors"]  # so that they are bound anew
    exact = model.coefficients(new.covariates, new.coords)
    for name in ("const", "x1", "x2"):
        assert rmse(quick[f"b_{name}"], exact[f"b_{name}"]) < 0.3 * exact[f"se_{name}"].mean()
        assert rmse(quick[f"se_{name}"] / exact[f"se_{name}"], 1) < 0.08
    assert enp == pytest.approx(model.model_.panel.predictors[0].statistics().parameters, rel=0.03)
    if not settings:
        assert rmse(model.predict(new.covariates, new.coords), new.columns["true_mean"]) < 0.45
        assert [each.p_varies < 0.05 for each in model.regression_.effects] == [False, True, True]


@pytest.mark.parametrize("case", ["tokyo", "yes or no"])
def test_with_kernels_that_are_flat_a_linked_multiscale_gwr_is_the_global_model(case):
    x, y, coords, exposure = CASES[case][0]()
    extras = {} if exposure is None else {"exposure": exposure}
    kind = "counts" if extras else "automatic"
    flat = DeepGNNWR("mgwr", distribution=kind, adaptive=False, bandwidth=1e9)
    ours = flat.fit(x, y, coords, **extras).coefficients(x, coords, **extras)
    given = {"family": CASES[case][1](), "offset": exposure[:, None] if extras else None}
    plain = GLM(y[:, None], np.column_stack(list(x.values())), **given).fit(tol=1e-9)
    np.testing.assert_allclose(stacked(ours, "b", x)[0], plain.params, atol=1e-3)
    np.testing.assert_allclose(stacked(ours, "se", x)[0], plain.bse, rtol=0.01)
    chosen = DeepGNNWR("mgwr", distribution=kind).fit(x, y, coords, **extras)
    assert chosen.aicc_ < flat.aicc_ - 10


@pytest.mark.parametrize("preset", ["gwr", "mgwr"])
def test_a_class_is_set_against_the_commonest_and_influence_is_the_true_slope(preset):
    x, y, coords = survey(150)
    soil = np.random.default_rng(0).choice(["clay", "loam", "sand"], 150, p=[0.25, 0.5, 0.25])
    x, y = {"a": x[:, 0], "soil": soil}, y + 2 * (soil == "clay") - (soil == "sand")
    model, changed = (
        DeepGNNWR(preset, bandwidth=70).fit(x, values, coords)
        for values in (y, y + 0.1 * (np.arange(150) == 7))
    )
    found = model.coefficients(x, coords)
    assert np.median([found["b_soil_clay"], found["b_soil_sand"]], 1) == pytest.approx(
        [2, -1], abs=0.25
    )
    links = model.attention_links(x, coords)
    moved = (changed.predict(x, coords) - model.predict(x, coords)) / 0.1
    own = links["sample_id"] == 7
    np.testing.assert_allclose(links["influence"][own], moved[links["place"][own]], atol=2e-3)
