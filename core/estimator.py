"""The Python interface, with scikit-learn's habits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from .analysis.summary import describe
from .data.arrays import as_column, as_table
from .data.points import Query
from .data.table import Context
from .ensemble.model import Model
from .errors import InputError
from .numerics.devices import choose_device
from .progress import Progress
from .settings import OPTIONS, Settings
from .storage import model_file
from .storage.description import Origin
from .targets.distribution import Distribution
from .training.fitting import fit


class DeepGNNWR(RegressorMixin, BaseEstimator):
    """Spatial regression that predicts a whole distribution at each place.

    Keyword arguments are the fields of `Settings`. `X` is an array, a data frame, a dict of
    columns, or None; text columns are classes, and NaN or None is a gap. `coords` is (rows, 2).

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

    def __init__(self, preset: str = Settings.preset, **settings: Any) -> None:
        if unknown := settings.keys() - OPTIONS.keys():
            raise InputError(
                f"Unknown setting '{unknown.pop()}'. The settings are: {', '.join(OPTIONS)}."
            )
        for name, value in (asdict(Settings()) | settings | {"preset": preset}).items():
            setattr(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OPTIONS}

    def __repr__(self) -> str:
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if v != getattr(Settings, k))
        return f"DeepGNNWR({', '.join(changed)})"

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        coords: ArrayLike,
        *,
        categorical: Sequence[str | int] = (),
        geographic: bool = False,
        time: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        order: ArrayLike | None = None,
        lines: Sequence[ArrayLike] = (),
    ) -> DeepGNNWR:
        """`categorical` names or numbers the columns of class codes. With `geographic`, coordinates
        are longitude and latitude. `lines` are (vertices, 2) arrays to measure distance along."""
        table = as_table(X, coords, None, time=time, exposure=exposure, order=order)
        context = Context(
            "target",
            [each if isinstance(each, str) else list(table.columns)[each] for each in categorical],
            geographic,
            {role: role for role in table.extras},
            [np.asarray(line, dtype=float) for line in lines],
        )
        settings, decisions = Settings(**self.get_params()), list[str]()
        y = as_column(y, "y", len(table))
        result = fit(table, y, context, settings, Progress().recording(decisions))
        self.model_: Model = result.model
        self.description_ = describe(result, context, Origin(), decisions)
        return self

    def query(self, X: Any, coords: ArrayLike, **extras: ArrayLike | None) -> Query:
        """The places in the form that `model_` and the classes of `analysis` take."""
        check_is_fitted(self)
        table = as_table(X, coords, self.description_.columns, **extras)
        if X is not None and (absent := set(self.description_.covariates) - set(table.columns)):
            raise InputError(
                f"X has no column '{absent.pop()}'. If it is unknown, fill it with NaN."
            )
        self.model_ = self.model_.on(
            choose_device(self.device, max(len(table), len(self.model_.y)))
        )
        return self.model_.query(table, Progress())

    def predict(self, X: Any, coords: ArrayLike, **extras: ArrayLike | None) -> np.ndarray:
        """The mean. `extras` are `time`, `exposure` and `order`, as in `fit`."""
        query = self.query(X, coords, **extras)
        mean = self.model_.mean(query)
        return (mean if query.exposure is None else mean * query.exposure).numpy()

    def predict_distribution(
        self, X: Any, coords: ArrayLike, **extras: ArrayLike | None
    ) -> Distribution:
        query = self.query(X, coords, **extras)
        return self.model_.distribution(query)

    def score(self, X: Any, y: ArrayLike, coords: ArrayLike, **extras: ArrayLike | None) -> float:
        """R² of the mean."""
        return float(r2_score(y, self.predict(X, coords, **extras)))

    def save(self, path: model_file.PathLike) -> None:
        """The file holds the training locations and values: share it as you would share them."""
        check_is_fitted(self)
        model_file.save(path, self.model_, self.description_)

    @classmethod
    def load(cls, path: model_file.PathLike) -> DeepGNNWR:
        model, description = model_file.load(path)
        estimator = cls(**asdict(model.settings) | {"device": "automatic"})
        estimator.model_, estimator.description_ = model, description
        return estimator
