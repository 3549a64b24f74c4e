"""The Python interface, with scikit-learn's habits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from .analysis.evaluation import evaluate_fit
from .analysis.explaining import Explaining
from .analysis.map_error import map_rmse
from .analysis.sampling import Sampling
from .analysis.summary import describe
from .data.arrays import as_column, as_table
from .data.geometry import split_places, transformed
from .data.map_area import around_samples, spread_over
from .data.points import Query
from .data.table import Context, Table
from .ensemble import units
from .ensemble.model import Model
from .errors import InputError
from .labels import are_codes
from .numerics.devices import choose_device
from .progress import Progress
from .settings import OPTIONS, Settings
from .storage import model_file
from .storage.description import Origin
from .storage.held_out import HeldOut
from .targets.classes import positions
from .targets.distribution import Distribution
from .training.fitting import fit

COORDINATES = ("x", "y")


class DeepGNNWR(Explaining, Sampling, RegressorMixin, BaseEstimator):
    """Spatial regression that predicts a whole distribution at each place.

    Keyword arguments are the fields of `Settings`. `X` is an array, a data frame, a dict of
    columns, or None; text columns are classes, and NaN or None is a gap. `coords` is (rows, 2) or a
    GeoSeries. Without it, the places are the geometry of `X`, or its columns named or numbered in
    `coordinates`; `cross_val_score` and `GridSearchCV` need one of those, or metadata routing.

    A target of words, or of codes with `distribution="classes"`, is classified: see
    `predict_proba`.

    After `fit`, `description_` holds the out-of-fold `scores`, each member's share (`shares`), and
    all that was decided about the data (`decisions`).

    >>> import numpy as np
    >>> coords = np.random.default_rng(0).uniform(0, 1000, (80, 2))
    >>> model = DeepGNNWR("fast").fit(None, coords[:, 0] / 100, coords)
    >>> round(model.predict(None, [[500, 500]])[0])
    5

    It assumes that near and alike places have alike values, and that the samples were not chosen
    by their value. Its intervals fail where places differ from every sample in a way that no
    covariate shows. It raises `InputError`, with the cause, for fewer than 20 usable rows, a
    constant target, or a column that cannot be read.
    """

    __metadata_request__fit = {"coords": True}
    __metadata_request__predict = {"coords": True}
    __metadata_request__score = {"coords": True}

    def __init__(
        self,
        preset: str = Settings.preset,
        *,
        coordinates: tuple[str | int, ...] = COORDINATES,
        **settings: Any,
    ) -> None:
        self.coordinates = coordinates
        if unknown := settings.keys() - OPTIONS.keys():
            raise InputError(
                f"Unknown setting '{unknown.pop()}'. The settings are: {', '.join(OPTIONS)}."
            )
        for name, value in (asdict(Settings()) | settings | {"preset": preset}).items():
            setattr(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*OPTIONS, "coordinates")}

    def __repr__(self) -> str:
        usual = asdict(Settings()) | {"coordinates": COORDINATES}
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if v != usual[k])
        return f"DeepGNNWR({', '.join(changed)})"

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        coords: Any = None,
        *,
        categorical: Sequence[str | int] = (),
        geographic: bool = False,
        time: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        order: ArrayLike | None = None,
        error: ArrayLike | None = None,
        lines: Sequence[ArrayLike] = (),
    ) -> DeepGNNWR:
        """`categorical` names or numbers the columns of class codes. With `geographic`, coordinates
        are longitude and latitude. `lines` are (vertices, 2) arrays to measure distance along.
        `error` is each reading's standard deviation. `y` may hold text such as "<0.4"."""
        X, coords, crs = split_places(X, coords, self.coordinates)
        origin = Origin()
        if crs is not None and crs.geodetic_crs is not None:
            origin = Origin(crs=crs.to_wkt())
            origin.extent = [*np.nanmin(coords, 0), *np.nanmax(coords, 0)]
            earth = (
                crs.geodetic_crs
                if crs.geodetic_crs.axis_info[0].unit_name == "degree"
                else crs.from_epsg(4326)
            )
            origin.model_crs, geographic = earth.to_wkt(), True
            coords, *lines = (
                transformed(np.asarray(e, float), crs, earth) for e in (coords, *lines)
            )
        table = as_table(X, coords, None, time=time, exposure=exposure, order=order, error=error)
        context = Context(
            "target",
            [each if isinstance(each, str) else list(table.columns)[each] for each in categorical],
            geographic,
            {role: role for role in table.extras},
            [np.asarray(line, dtype=float) for line in lines],
        )
        settings, decisions = (
            Settings(**{name: getattr(self, name) for name in OPTIONS}),
            list[str](),
        )
        y = as_column(y, "y", len(table))
        result = fit(table, y, context, settings, Progress().recording(decisions))
        self.model_: Model = result.model
        self.description_ = describe(result, context, origin, decisions)
        evaluation = evaluate_fit(result, self.description_, False, Progress())
        self.held_out_: HeldOut | None = evaluation.to_save(table.ids)
        return self

    def _own_coordinates(self, coords: np.ndarray, crs: Any) -> np.ndarray:
        """Bare coordinates are in the CRS of the layer that the model was trained on."""
        origin, bounds = self.description_.origin, np.reshape(self.description_.bounds, (2, 2))
        if not (origin.crs and origin.model_crs and coords.shape[1:] == (2,)):
            return coords
        own = transformed(coords, crs or origin.crs, origin.model_crs) * origin.metres_per_unit
        as_they_are, converted = (
            ((e >= bounds[0]) & (e <= bounds[1])).all(1).any() for e in (coords, own)
        )
        if crs is None and as_they_are and not converted:
            raise InputError(
                "Coordinates are taken to be in the CRS of the training layer, but these are not. "
                "Name theirs, as in crs='EPSG:4326'."
            )
        return own

    def query(self, X: Any, coords: Any = None, **extras: Any) -> Query:
        """The places in the form that `model_` and the classes of `analysis` take."""
        return self._located(X, coords, **extras)[0]

    def _located(
        self,
        X: Any,
        coords: Any = None,
        *,
        crs: Any = None,
        check_units: bool = True,
        **extras: Any,
    ) -> tuple[Query, np.ndarray]:
        check_is_fitted(self)
        X, coords, declared = split_places(X, coords, self.coordinates)
        coords = self._own_coordinates(coords, crs or declared)
        table = as_table(X, coords, self.description_.columns, **extras)
        if X is not None and (absent := set(self.description_.covariates) - set(table.columns)):
            raise InputError(
                f"X has no column '{absent.pop()}'. If it is unknown, fill it with NaN."
            )
        if check_units:
            units.check_units(self.model_, table)
        self.model_ = self.model_.on(
            choose_device(self.device, max(len(table), len(self.model_.y)))
        )
        return self.model_.query(table, Progress()), table.coords

    def predict(self, X: Any, coords: Any = None, **extras: Any) -> np.ndarray:
        """The mean, or the likeliest class. `extras` are `time`, `exposure` and `order`, as in
        `fit`; `crs`, if the coordinates are not in that of training; and `check_units=False`, to
        take a covariate that seems to be in other units."""
        query = self.query(X, coords, **extras)
        if not self.model_.blend.target.is_quantity:
            return self.classes_[self.model_.distribution(query).probabilities.argmax(1)]
        mean = self.model_.mean(query)
        return (mean if query.exposure is None else mean * query.exposure).numpy()

    @property
    def classes_(self) -> np.ndarray:
        """The target's classes, as whole numbers if they are codes."""
        if not (labels := self.description_.labels):
            raise AttributeError("This model predicts a number, so it has no classes.")
        return np.array(labels, dtype=int if are_codes(labels) else object)

    def predict_proba(self, X: Any, coords: Any = None, **extras: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`. It takes what `predict` takes."""
        return self.predict_distribution(X, coords, **extras).probabilities

    def predict_distribution(self, X: Any, coords: Any = None, **extras: Any) -> Distribution:
        """The whole distribution at each place. It takes what `predict` takes."""
        query = self.query(X, coords, **extras)
        return self.model_.distribution(query)

    def score(self, X: Any, y: ArrayLike, coords: Any = None, **extras: Any) -> float:
        """R² of the mean, or the share of the rows whose class is the likeliest."""
        check_is_fitted(self)
        if self.model_.blend.target.is_quantity:
            return float(r2_score(y, self.predict(X, coords, **extras)))
        likeliest = self.predict_proba(X, coords, **extras).argmax(1)
        observed = positions(as_column(y, "y", len(likeliest)), self.description_.labels)
        return float(np.mean(likeliest == observed))

    @property
    def map_rmse_(self) -> float | None:
        """The RMSE to expect over a map of the samples' area, with every covariate unknown. For
        any other places, see `expected_rmse`."""
        check_is_fitted(self)
        area = around_samples(self.description_.bounds, self.description_.geographic)
        return self.description_.map_rmse or map_rmse(self.model_, Table(spread_over(area)))

    def expected_rmse(self, X: Any, coords: Any = None, **extras: Any) -> float:
        """Of the mean, over these very places. It takes what `predict` takes."""
        return self.predict_distribution(X, coords, **extras).expected_rmse

    def save(self, path: model_file.PathLike) -> None:
        """The file holds the training locations and values: share it as you would share them."""
        check_is_fitted(self)
        model_file.save(path, self.model_, self.description_, self.held_out_)

    @classmethod
    def load(cls, path: model_file.PathLike) -> DeepGNNWR:
        model, description = model_file.load(path)
        estimator = cls(**asdict(replace(model.settings, device="automatic")))
        estimator.model_, estimator.description_ = model, description
        estimator.held_out_ = model_file.read_held_out(path)
        return estimator
