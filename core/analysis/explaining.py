"""The explanations of the Python interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.points import Query
from ..ensemble.model import Model
from ..ensemble.panel import groups
from ..storage.description import Description
from ..storage.findings import Effect, Regression
from ..storage.tables import tables
from .attention import all_links
from .coefficients import LocalEffects
from .contributions import Contributions
from .curves import Curve, effect_curves

Columns = dict[str, np.ndarray]
GROUP = 512  # places at a time, since each has a weight for every sample


def _in_groups(product: Callable[[Query], Columns], query: Query) -> Columns:
    batches = groups(query.points, GROUP)
    parts, order = [product(query[some]) for some in batches], np.concatenate(batches).argsort()
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}


class Explaining(ABC):
    """Columns have the names of the algorithms' fields, and suit `pandas.DataFrame`."""

    model_: Model
    description_: Description

    @abstractmethod
    def _located(self, X: Any, coords: Any, **extras: Any) -> tuple[Query, np.ndarray]:
        """The places, and their coordinates as the model has them."""

    def attention_links(self, X: Any, coords: Any = None, **extras: Any) -> Columns:
        """A row for each pair of a `place` and a sample. It takes what `predict` takes."""
        query, coords = self._located(X, coords, **extras)
        found = all_links(self.model_, query, coords)
        return {name: values for name, values in found.items() if name != "coords"}

    def coefficients(
        self, X: Any, coords: Any = None, *, pooled: bool = True, **extras: Any
    ) -> Columns:
        """Each local effect, with its standard error, its t value and its significance."""
        query, _ = self._located(X, coords, **extras)
        return _in_groups(LocalEffects(self.model_, pooled), query)

    def contributions(
        self, X: Any, coords: Any = None, *, background: int = 0, **extras: Any
    ) -> Columns:
        """The base, the location's part and each covariate's, which add up to `pred_mean`."""
        query, _ = self._located(X, coords, **extras)
        return _in_groups(Contributions(self.model_, background), query)

    def effects(self) -> dict[str, Effect]:
        """For each term: its spread over the samples, where it is significant, and its reach."""
        return {each.name: each for each in LocalEffects(self.model_).summary()}

    def effect_curves(self) -> dict[str, Curve]:
        return effect_curves(self.model_)

    def summary(self) -> str:
        """The findings in `description_`, as text."""
        found = tables(self.description_.findings)
        return "\n".join(line for table in found for line in table.lines())

    @property
    def regression_(self) -> Regression:
        """The diagnostics of the GWR presets."""
        if not (found := self.description_.findings.regression):
            raise AttributeError("Only a GWR trained by this release has these diagnostics.")
        return found

    @property
    def bandwidth_(self) -> float:
        return self.regression_.bandwidth

    @property
    def aicc_(self) -> float:
        return self.regression_.fitness.aicc

    @property
    def enp_(self) -> float:
        return self.regression_.fitness.parameters
