"""What is decided about the data: suspect values, limits, levels, repeats, dates and units."""

import datetime

import contourpy
import geopandas
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.model_selection import GridSearchCV, cross_val_score

from deep_gnnwr.core import DeepGNNWR, InputError
from deep_gnnwr.core.analysis.coefficients import LocalEffects
from deep_gnnwr.core.data.suspects import Screen
from deep_gnnwr.tests.helpers import coverage, rmse

RNG = np.random.default_rng(0)
PLACES, NOISE = RNG.uniform(0, 1e4, (900, 2)), RNG.normal(size=900)
A = RNG.uniform(0, 1000, 900)
KNOWN, NEW = slice(250), slice(250, None)


def smooth(places):
    x, y = places.T / 1500
    return np.sin(x) + np.cos(1.3 * y) + 0.5 * np.sin(x + 2 * y)


FIELD = smooth(PLACES)


def fitted(y, x=None, places=PLACES, preset="fast", fit=None, **settings):
    x = x and {name: values[KNOWN] for name, values in x.items()}
    return DeepGNNWR(preset, **settings).fit(x, y[KNOWN], places[KNOWN], **fit or {})


def predicted(model, **x):
    return model.predict_distribution({k: v[NEW] for k, v in x.items()} or None, PLACES[NEW])


def changed(values, rows, new):
    values = values.copy()
    values[rows] = new
    return values


def suspects(values, places=PLACES, **others):
    screen = Screen({"y": values} | others, [], places[: len(values)])
    return np.flatnonzero(screen.suspects("y", list(others))).tolist()


SHAPES = {
    "level": 50 + 10 * FIELD + 2 * NOISE,
    "signed": 20 * FIELD + 4 * NOISE,
    "height": 1000 + 100 * FIELD + 5 * NOISE,
    "skewed": np.exp(4 + 0.7 * FIELD + 0.3 * NOISE),
}


@pytest.mark.parametrize("size", [30, 300])
@pytest.mark.parametrize("shape", SHAPES)
def test_codes_and_slipped_points_are_found(shape, size):
    y = SHAPES[shape][:size]
    typical = int(np.argsort(np.abs(y))[size // 2])
    assert suspects(y) == []
    if (shape, size) != ("skewed", 30):  # so few rows cannot tell that slip from a heavy tail
        assert suspects(changed(y, typical, 100 * y[typical])) == [typical]
    for code in (1e20, -999.25, 99999.9, -9998, -3.4e38):
        assert suspects(changed(y, [3, 4], code)) == [3, 4], code
    assert suspects(changed(y, [3, 4], [1e20, -9999])) == [3, 4]


def test_a_patch_of_one_code_does_not_confirm_itself():
    patch = np.flatnonzero(PLACES[:, 0] < 3000)
    assert suspects(changed(SHAPES["level"], patch, 32767)) == patch.tolist()
    assert suspects(changed(1.0 * (FIELD > 0), patch, 255)) == patch.tolist()


@pytest.mark.parametrize(
    "tail", [stats.t(2), stats.cauchy, stats.lognorm(1), stats.lognorm(2.5), stats.pareto(1.5)]
)
def test_heavy_tails_stay(tail):
    flagged = [
        bool(suspects(tail.rvs(size=size, random_state=seed)))
        for size in (40, 400)
        for seed in range(50)
    ]
    assert np.mean(flagged) < 0.05  # of whole tables, with tails too heavy to have a variance


def test_what_other_rows_or_columns_confirm_stays():
    level, distance = SHAPES["level"], np.linalg.norm(PLACES - PLACES[0], axis=1)
    assert not suspects(level + 3000 * np.exp(-distance / 120))
    assert not suspects(255.0 * (NOISE > 0.5)) and not suspects(10.0 ** (np.arange(900) % 3))
    assert not suspects(np.exp(6 + 1.2 * FIELD + NOISE).clip(max=9999))
    mansion = changed(level, 0, 400)
    assert suspects(mansion) == [0] and not suspects(mansion, size=changed(A, 0, 5000))
    works = changed(level, [0, 1, 2], [900, 1500, 2100])
    assert not suspects(works, factory=changed(0 * A, [0, 1, 2], 1))


@pytest.mark.parametrize("column", ["target", "covariate"])
def test_a_map_with_wild_values_is_close_to_the_clean_one(column):
    y, a = SHAPES["level"] + A / 50, A
    wild = {"y": changed(y, [5, 9], 9999.9), "x": {"a": a}}
    if column == "covariate":
        wild = {"y": y, "x": {"a": changed(a, [5, 9], [-9998, 100 * a[9]])}}
    clean, mended, kept = fitted(y, {"a": a}), fitted(**wild), fitted(**wild, keep_suspects=True)
    errors = [rmse(predicted(each, a=a).mean, y[NEW]) for each in (clean, mended, kept)]
    assert errors[1] < 1.15 * errors[0] and errors[1] < errors[2]
    assert all("Features 5, 9 have" in " ".join(m.description_.decisions) for m in (mended, kept))


def test_a_declared_class_and_an_islands_samples_are_used():
    code, places = np.where(NOISE > 1, 255.0, np.arange(900) % 3), PLACES.copy()
    places[:3] += 5e5
    y = changed(FIELD + 5 * (code == 255), [0, 1, 2], 4.0)
    code[:3], places[:3] = 0, places[0] + [[0, 0], [300, 0], [0, 300]]
    model = fitted(y, {"c": code}, places, fit={"categorical": ["c"]})
    assert rmse(predicted(model, c=code).mean, y[NEW]) < 0.4
    assert model.predict({"c": [0]}, places[:1] + 100)[0] == pytest.approx(4, abs=0.7)


def test_a_floor_is_inferred_only_where_the_values_press_on_it():
    cold = 10 - 0.0065 * A + 0.7 * FIELD + 0.3 * NOISE
    assert cold[KNOWN].min() > 0
    high = predicted(fitted(cold, {"a": A}), a=0 * A + 1900)
    assert high.mean.mean() == pytest.approx(10 - 0.0065 * 1900, abs=0.7)
    assert predicted(fitted(cold, {"a": A}, minimum=0), a=0 * A + 1900).quantile(0.01).min() >= 0
    share = 1 / (1 + np.exp(-2 - 2 * FIELD - 0.7 * NOISE))
    for y, top in ((share, 1), (100 * share, 100), (-np.exp(FIELD + 0.5 * NOISE), 0)):
        assert predicted(fitted(y)).quantile(0.999).max() <= top
    assert predicted(fitted(100 * share, maximum=1e9)).quantile(0.999).max() > 100
    with pytest.raises(InputError, match="outside the limits"):
        fitted(100 * share, maximum=50)


def test_contours_are_a_surface_however_few_their_levels():
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1e4, 60)] * 2), -1)
    heights = 500 + 60 * smooth(grid.reshape(-1, 2)).reshape(60, 60)
    tracer = contourpy.contour_generator(grid[..., 0], grid[..., 1], heights)
    lines = [(line, level) for level in range(380, 660, 40) for line in tracer.lines(level)]
    y = np.concatenate([np.full(len(line), level) for line, level in lines])
    map_ = predicted(DeepGNNWR("fast").fit(None, y, np.vstack([line for line, _ in lines])))
    truth = 500 + 60 * FIELD[NEW]
    assert np.median(np.sqrt(map_.variance)) < 8 and rmse(map_.quantile(0.5), truth) < 5


def test_levels_on_the_log_scale_agree_with_their_mean():
    map_ = predicted(
        fitted(10.0 ** np.digitize(FIELD + NOISE / 2, [-0.5, 0.5]), target_scale="log")
    )
    np.testing.assert_allclose(map_.probability @ [1, 10, 100], map_.mean, rtol=1e-3)


@pytest.mark.parametrize(("preset", "jitter"), [("fast", 0), ("kriging", 0), ("fast", 1)])
def test_every_reading_at_a_site_counts(preset, jitter):
    rng, site = np.random.default_rng(1), np.arange(50).repeat(40)
    y = FIELD[site] + rng.normal(0, 2, 2000)
    model = DeepGNNWR(preset).fit(None, y, PLACES[site] + rng.normal(0, jitter, (2000, 2)))
    query = model.query(None, PLACES[:50] + 10)
    # Forty readings give a mean to 0.32, and four to 1.
    assert rmse(model.model_.mean(query), FIELD[:50]) < 0.4
    assert (abs(model.model_.influence(query)).sum(0) > 0).all()
    assert 0.85 < coverage(predicted(model), FIELD[NEW] + 2 * NOISE[NEW]) < 0.95


@pytest.mark.parametrize("form", ["{0.year}/{0.month}/{0.day}", "{0:%Y.%m.%d}", "{0:%Y%m%d}", int])
def test_dates_in_any_year_first_form_are_days(form):
    days = A.round()
    dates = [datetime.date(1970, 1, 1) + datetime.timedelta(18000 + day) for day in days]
    cells = np.array([int(f"{d:%Y%m%d}") if form is int else form.format(d) for d in dates], object)
    y = days / 60 + NOISE
    as_days = predicted(fitted(y, {"d": days}, preset="kriging"), d=days).mean
    as_written = predicted(fitted(y, {"d": cells}, preset="kriging"), d=cells).mean
    np.testing.assert_allclose(as_written, as_days, atol=0.01)


def test_other_units_are_refused_but_a_scenario_runs():
    model = fitted(A / 100 + FIELD, {"a": A})
    for factor, message in ((1e-3, "about 0.001 times"), (100, "about 100 times")):
        with pytest.raises(InputError, match=f"'a' are {message}"):
            predicted(model, a=A * factor)
    for a, message in ((A * 3.2808, "3.281 times"), (A / 10, "0.1 times"), (A + 273.15, "kelvin")):
        with pytest.raises(InputError, match=message):
            model.predict({"a": a[KNOWN]}, PLACES[KNOWN])
    for a in (A * 2, A / 3, A + 300, 0 * A, 0 * A + 1500):
        assert np.isfinite(model.predict({"a": a}, PLACES)).all()
    assert np.isfinite(model.predict({"a": A / 1000}, PLACES, check_units=False)).all()


def test_the_order_of_rows_and_columns_and_their_units_decide_nothing():
    places, y = PLACES[KNOWN].round(-3), (A / 300 + FIELD + NOISE).round()[KNOWN]
    x = {"a": A[KNOWN], "b": NOISE[KNOWN], "c": np.array(["x", "y", "z"] * 300, object)[KNOWN]}
    order = np.random.default_rng(0).permutation(250)
    other = {"c": x["c"], "n": x["b"], "z": x["a"] / 1000 + 7}
    first = DeepGNNWR("fast").fit(x, y, places).predict(x, PLACES[KNOWN])
    same = DeepGNNWR("fast").fit({k: x[k][order] for k in "cba"}, y[order], places[order])
    np.testing.assert_array_equal(same.predict(x, PLACES[KNOWN]), first)
    places = PLACES[KNOWN]
    first = DeepGNNWR("fast").fit(x, y, places).predict(x, places + 50)
    renamed = DeepGNNWR("fast").fit(other, 10 * y, places * 3).predict(other, 3 * places + 150)
    np.testing.assert_allclose(renamed / 10, first, atol=0.01)


def test_a_rare_class_is_unknown_where_the_samples_lack_it():
    kind = np.arange(900) % 3
    soil = np.array(["clay", "loam", "peat"], object)[kind]
    y = FIELD + 2 * kind + 0.3 * NOISE
    model = fitted(y, {"soil": changed(soil, 0, "caly")}, preset="kriging")
    assert "'caly'" in " ".join(model.description_.decisions)
    assert model.description_.scores["crps"] < 0.3
    assert model.predict_distribution({"soil": ["caly"]}, PLACES[:1]).variance[0] < 2 * y.var()


def test_without_local_evidence_gwr_is_unsure():
    x = {"a": A, "flag": changed(0 * A, [0, 1, 2, 3], 1)}
    y = A / 200 + 2 * FIELD + 0.3 * NOISE
    model = fitted(y, x, preset="gwr")
    effects = LocalEffects(model.model_)(model.query(x, PLACES))
    assert effects["se_flag"].min() > 0.15
    assert np.mean(np.abs(effects["b_flag"]) > 1.96 * effects["se_flag"]) < 0.1
    fixed = fitted(y, {"a": A}, preset="gwr", adaptive=False, bandwidth=2000)
    near, far = fixed.predict_distribution({"a": [500, 500]}, [[5e3, 5e3], [3e4, 0]]).variance
    assert far > 4 * near


def test_gwr_on_the_log_scale_gives_the_mean_and_errors_that_follow_it():
    model = fitted(np.exp(A / 400 + 0.5 * NOISE), {"a": A}, preset="gwr", target_scale="log")
    mean = np.exp(A / 400 + 0.125)
    effects = LocalEffects(model.model_)(model.query({"a": A}, PLACES))
    assert np.median(model.predict({"a": A}, PLACES) / mean) == pytest.approx(1, abs=0.07)
    assert np.median(effects["b_a"] / (mean / 400)) == pytest.approx(1, abs=0.12)
    assert effects["se_a"][A > 800].mean() > 3 * effects["se_a"][A < 200].mean()


@pytest.mark.parametrize("preset", ["gwr", "kriging"])
def test_none_changes_only_a_classic_presets_spread(preset):
    usual, none = (
        predicted(fitted(SHAPES["signed"] + A, {"a": A}, preset=preset, distribution=d), a=2 * A)
        for d in ("automatic", "none")
    )
    np.testing.assert_allclose(none.mean, usual.mean)
    assert np.ptp(none.variance) < 1e-6 * none.variance.mean()


def test_counts_are_scored_by_their_rate():
    people = np.exp(7 + NOISE)[KNOWN]
    y = np.random.default_rng(0).poisson(people * 0.01)
    model = fitted(y, distribution="counts", fit={"exposure": people})
    assert abs(model.description_.scores["r2"]) < 0.08  # the exposure explains all that can be


def test_near_and_far_places_keep_their_shapes_in_one_batch():
    model = fitted(SHAPES["skewed"])
    places = (
        np.random.default_rng(0).uniform(0, 1e4, (8400, 2)) + np.repeat([0, 1e6], 4200)[:, None]
    )
    whole, part = (model.predict_distribution(None, each) for each in (places, places[::40]))
    np.testing.assert_allclose(whole.quantile(0.9)[::40], part.quantile(0.9), rtol=1e-4)


def test_scikit_learn_and_geopandas_carry_the_places():
    y, places = (A / 100 + FIELD)[:90], PLACES[:90] + (5e5, 57e5)
    table = pd.DataFrame({"a": A[:90], "x": places[:, 0], "y": places[:, 1]})
    frame = geopandas.GeoDataFrame(
        table[["a"]], geometry=geopandas.points_from_xy(*places.T), crs=32631
    )
    model = DeepGNNWR("gwr")
    assert min(cross_val_score(model, each, y, cv=2).min() for each in (table, frame)) > 0.5
    search = GridSearchCV(DeepGNNWR("gwr", coordinates=(1, 2)), {"bandwidth": [20, 40]}, cv=2)
    assert search.fit(table.to_numpy(), y).best_score_ > 0.5
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(model, table[["a"]], y, cv=2, params={"coords": places}).min() > 0.5
    mean = model.fit(frame, y).predict(frame)
    for same in (places, frame.geometry.to_crs(3857), frame.buffer(20)):
        np.testing.assert_allclose(model.predict(table[["a"]], same), mean, atol=1e-4)
    with pytest.raises(InputError, match="CRS of the training layer"):
        model.predict(table[["a"]], frame.to_crs(4326).get_coordinates())
