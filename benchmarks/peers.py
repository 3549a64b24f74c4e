"""The methods we compare with, each from its own library.

A method takes (train, test) and returns the mean and the quantiles 1% to 99%. One that gives
only a mean gets Gaussian quantiles, as wide as its errors on rows that it did not fit.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, train_test_split

from ..core.targets.scores import LEVELS
from .datasets import Rows
from .inputs import for_boosters, for_forests, in_metres, standardised, with_ones, with_place

THREADS = int(os.environ.get("OMP_NUM_THREADS", "1"))
Answer = tuple[np.ndarray, np.ndarray]
Held = tuple[pd.DataFrame, np.ndarray]
Method = Callable[[Rows, Rows], Answer]


def gaussian(mean: np.ndarray, sd: np.ndarray | float) -> Answer:
    return mean, mean[:, None] + np.reshape(sd, (-1, 1)) * stats.norm.ppf(LEVELS)


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def _least_squares(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> Answer:
    fit = LinearRegression().fit(with_ones(x), y)
    spread = rms(y - fit.predict(with_ones(x))) * np.sqrt(len(y) / (len(y) - x.shape[1] - 1))
    return gaussian(fit.predict(with_ones(new)), spread)


def ols(train: Rows, test: Rows) -> Answer:
    x, new = standardised(train, test)
    return _least_squares(x, train.y, new)


def slx(train: Rows, test: Rows) -> Answer:
    """OLS with inverse-distance lags of the covariates over 20 neighbours."""
    x, new = standardised(train, test)

    def lag(coords: np.ndarray, skip: int) -> np.ndarray:
        distance, index = KDTree(in_metres(train)).query(coords, np.arange(1, 21) + skip)
        weight = 1 / (distance + 1e-3 * distance.mean())
        return np.einsum("qk,qkp->qp", weight / weight.sum(1, keepdims=True), x[index])

    lagged, new_lagged = lag(in_metres(train), 1), lag(in_metres(test), 0)
    return _least_squares(np.hstack([x, lagged]), train.y, np.hstack([new, new_lagged]))


def _predict_in_parts(model: Any, coords: np.ndarray, x: np.ndarray) -> np.ndarray:
    """mgwr predicts no more rows at once than it was fitted to."""
    fitted = model.fit()
    parts = np.array_split(np.arange(len(x)), -(-len(x) // model.n))
    known = {"exog_scale": fitted.scale, "exog_resid": fitted.resid_response}
    betas = [model.predict(coords[part], x[part], **known).params for part in parts]
    return (np.vstack(betas) * (with_ones(x) if model.constant else x)).sum(1)


def gwr(train: Rows, test: Rows) -> Answer:
    """The paper's set-up: a fixed exponential kernel, its bandwidth by AICc."""
    from mgwr.gwr import GWR
    from mgwr.sel_bw import Sel_BW

    x, new = (with_ones(part) for part in standardised(train, test))
    data = (in_metres(train), train.y[:, None], x)
    options = {"fixed": True, "kernel": "exponential", "constant": False, "n_jobs": 1}
    model = GWR(*data, Sel_BW(*data, **options).search(), **options)
    spread = np.sqrt(model.fit().sigma2)
    return gaussian(_predict_in_parts(model, in_metres(test), new), spread)


def poisson_gwr(train: Rows, test: Rows) -> Answer:
    from mgwr.gwr import GWR
    from mgwr.sel_bw import Sel_BW
    from spglm.family import Poisson

    assert train.exposure is not None and test.exposure is not None
    x, new = standardised(train, test)
    data = (train.coords, train.y[:, None], x)
    options = {"family": Poisson(), "offset": train.exposure[:, None], "n_jobs": 1}
    model = GWR(*data, Sel_BW(*data, **options).search(), **options)
    mean = np.exp(_predict_in_parts(model, test.coords, new)) * test.exposure
    return mean, stats.poisson.ppf(LEVELS, mean[:, None])


def _forest(x: np.ndarray, y: np.ndarray) -> RandomForestRegressor:
    forest = RandomForestRegressor(max_depth=30, oob_score=True, random_state=0, n_jobs=THREADS)
    return forest.fit(with_ones(x), y)


def _forest_answer(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> Answer:
    forest = _forest(x, y)
    return gaussian(forest.predict(with_ones(new)), rms(y - forest.oob_prediction_))


def forest(train: Rows, test: Rows) -> Answer:
    return _forest_answer(train.covariates.to_numpy(), train.y, test.covariates.to_numpy())


def forest_with_coordinates(train: Rows, test: Rows) -> Answer:
    x, new = for_forests(train, test)
    return _forest_answer(x, train.y, new)


def spatial_forest(train: Rows, test: Rows) -> Answer:
    """A forest for each k-means cluster, averaged by inverse distance to the clusters."""
    x, new = standardised(train, test)
    clusters = KMeans(min(10, len(x) // 40), n_init=3, random_state=0).fit(in_metres(train))
    weights = 1 / (clusters.transform(in_metres(test)) + 1e-9)
    means, errors = [], []
    for cluster in range(clusters.n_clusters):
        inside = clusters.labels_ == cluster
        fit = _forest(x[inside], train.y[inside])
        means.append(fit.predict(with_ones(new)))
        errors.append(train.y[inside] - fit.oob_prediction_)
    return gaussian(np.average(means, 0, weights.T), rms(np.concatenate(errors)))


def regression_kriging(train: Rows, test: Rows) -> Answer:
    """A forest and its kriged residuals. The spread is the error of both on a held-out fifth."""
    from pykrige.rk import RegressionKriging

    def predict(known: Rows, asked: Rows) -> np.ndarray:
        x, new = (with_ones(part) for part in standardised(known, asked))
        model = RegressionKriging(
            RandomForestRegressor(random_state=0, n_jobs=THREADS),
            n_closest_points=10,
            pseudo_inv=True,
            coordinates_type="geographic" if known.geographic else "euclidean",
        )
        model.fit(x, known.coords, known.y)
        return model.predict(new, asked.coords)

    parts = train_test_split(np.arange(len(train.y)), test_size=0.2, random_state=0)
    kept, held = map(train.take, parts)
    return gaussian(predict(train, test), rms(held.y - predict(kept, held)))


def kriging(train: Rows, test: Rows, neighbours: int | None = None) -> Answer:
    """GPBoost's universal kriging: exponential covariance, by maximum likelihood."""
    import gpboost

    x, new = (with_ones(part) for part in standardised(train, test))
    known, asked = in_metres(train), in_metres(test)
    centre, size = known.mean(0), known.std()
    model = gpboost.GPModel(
        gp_coords=(known - centre) / size,
        cov_function="exponential",
        gp_approx="vecchia" if len(x) > 1000 else "none",
        num_parallel_threads=THREADS,
    )
    model.fit(y=train.y, X=x)
    if neighbours:
        model.set_prediction_data("order_obs_first_cond_obs_only", neighbours)
    parts = [
        model.predict(
            gp_coords_pred=(asked[part] - centre) / size, X_pred=new[part], predict_var=True
        )
        for part in np.array_split(np.arange(len(new)), -(-len(new) // 50_000))
    ]
    mean, variance = (np.concatenate([part[key] for part in parts]) for key in ("mu", "var"))
    return gaussian(mean, np.sqrt(variance))


def daily_kriging(train: Rows, test: Rows) -> Answer:
    """PyKrige's ordinary kriging of each day's stations alone."""
    from pykrige.ok import OrdinaryKriging

    assert test.time is not None
    mean, variance = np.empty((2, len(test.y)))
    for day in np.unique(test.time):
        known, asked = train.time == day, test.time == day
        model = OrdinaryKriging(*train.coords[known].T, train.y[known], "exponential")
        mean[asked], variance[asked] = model.execute("points", *test.coords[asked].T)
    return gaussian(mean, np.sqrt(variance))


def gnnwr(train: Rows, test: Rows) -> Answer:
    """The original GNNWR: 200 epochs, keeping the best on a tenth of the rows."""
    from gnnwr import datasets, models

    x, new = standardised(train, test)
    names = [f"x{column}" for column in range(x.shape[1])]
    axes = ["u", "v", "w"][: in_metres(train).shape[1]]
    centre, size = train.y.mean(), train.y.std()
    known, asked = (
        pd.DataFrame(
            np.column_stack([values, in_metres(rows), (rows.y - centre) / size]),
            columns=[*names, *axes, "y"],
        ).assign(id=np.arange(len(values)))
        for values, rows in ((x, train), (new, test))
    )
    parts = [*train_test_split(known, test_size=0.1, random_state=0), asked]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sets = datasets.init_dataset_split(*parts, names, ["y"], axes, id_column=["id"])
        model = models.GNNWR(*sets, use_gpu=False)
        model.run(200)
        result = model.reg_result(only_return=True).sort_values("id")
    predicted = result.groupby("dataset_belong")["Pred_y"]
    errors = predicted.get_group("valid").to_numpy() - parts[1].sort_values("id")["y"].to_numpy()
    return gaussian(predicted.get_group("test").to_numpy() * size + centre, rms(errors) * size)


def quantile_forest(train: Rows, test: Rows) -> Answer:
    from quantile_forest import RandomForestQuantileRegressor

    model = RandomForestQuantileRegressor(
        200, min_samples_leaf=3, max_features=0.5, max_samples_leaf=None, random_state=0
    )
    x, new = for_forests(train, test)
    model.set_params(n_jobs=THREADS).fit(x, train.y)
    return model.predict(new, quantiles="mean"), model.predict(new, quantiles=list(LEVELS))


def _bag_of_five(
    fit: Callable[..., Any], x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Five boosters, each stopped early on its own fifth of the rows. Returns their predictions
    of those fifths, and their mean at the new rows."""
    held_out, mean = np.empty(len(x)), np.zeros(len(new))
    for kept, held in KFold(5, shuffle=True, random_state=0).split(x):
        model = fit(x.iloc[kept], y[kept], (x.iloc[held], y[held]))
        held_out[held] = model.predict(x.iloc[held])
        mean += model.predict(new) / 5
    return held_out, mean


def _boosted(fit: Callable[..., Any], train: Rows, test: Rows) -> Answer:
    """One bag gives the mean. A second, of small trees, learns the size of its held-out errors,
    which scales their quantiles from place to place."""
    x, new = for_boosters(train, test)
    held_out, mean = _bag_of_five(fit, x, train.y, new)
    errors = train.y - held_out
    held_size, size = _bag_of_five(
        partial(_fit_lightgbm, objective="gamma", num_leaves=8),
        x.assign(mean=held_out),
        np.abs(errors) + 1e-3 * rms(errors),  # the gamma loss takes no zeros
        new.assign(mean=mean),
    )
    quantiles = mean[:, None] + size[:, None] * np.quantile(errors / held_size, LEVELS)
    return mean, quantiles.clip(train.y.min(), train.y.max())


def _fit_lightgbm(x: pd.DataFrame, y: np.ndarray, held: Held, **settings: Any) -> Any:
    from lightgbm import LGBMRegressor, early_stopping

    model = LGBMRegressor(
        n_estimators=2000,
        learning_rate=0.05,
        colsample_bytree=0.8,
        min_child_samples=20 if len(x) > 1000 else 5,
        n_jobs=THREADS,
        verbose=-1,
        **settings,
    )
    return model.fit(x, y, eval_set=[held], callbacks=[early_stopping(50, False, False)])


def lightgbm(train: Rows, test: Rows) -> Answer:
    return _boosted(_fit_lightgbm, train, test)


def catboost(train: Rows, test: Rows) -> Answer:
    from catboost import CatBoostRegressor

    def fit(x: pd.DataFrame, y: np.ndarray, held: Held) -> Any:
        model = CatBoostRegressor(thread_count=THREADS, verbose=0, allow_writing_files=False)
        classes = list(x.select_dtypes("category"))
        return model.fit(x, y, cat_features=classes, eval_set=held, early_stopping_rounds=50)

    return _boosted(fit, train, test)


def treeffuser(train: Rows, test: Rows) -> Answer:
    from treeffuser import Treeffuser

    model = Treeffuser(seed=0, n_jobs=THREADS)
    model.fit(with_place(train).astype(np.float32), train.y.astype(np.float32))
    draws = model.sample(with_place(test).astype(np.float32), n_samples=50, n_steps=25, seed=0)
    return draws.mean(0), np.quantile(draws, LEVELS, axis=0).T
