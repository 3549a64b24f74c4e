"""From a table of places to a `Query`: encoded, with its gaps filled and priced."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..data.covariates import Category
from ..data.encoding import Encoding
from ..data.gaps import GapFiller
from ..data.points import Points, Query, Samples, array
from ..data.table import Table
from ..errors import InputError
from ..numerics.chunks import evenly
from ..progress import Progress
from .panel import Panel

REFERENCE_ROWS = 128  # enough to price a covariate to about a tenth


def as_measured(samples: Samples) -> Points:
    """The samples' points with their gaps open again."""
    return replace(samples.points, x=samples.points.x.masked_fill(samples.gaps, torch.nan))


class Queries:
    """`effects` are global slopes on the target's scale, which say what a gap costs. `centre` gives
    the model's mean on that scale; with it, a gap also costs what the slopes miss."""

    def __init__(
        self,
        encoding: Encoding,
        panel: Panel,
        effects: np.ndarray,
        centre: Callable[[Query], Tensor] | None = None,
    ) -> None:
        self.encoding, self.panel, self.effects, self.centre = encoding, panel, effects, centre
        self._gap_costs: dict[int, float] = {}

    @cached_property
    def _filler(self) -> GapFiller:
        points = as_measured(self.panel.samples)
        return GapFiller(array(points.place), array(points.site), array(points.x))

    @cached_property
    def _absent_classes(self) -> list[tuple[slice, np.ndarray]]:
        """A fold's samples may lack a rare class, which is then as unknown as a new one."""
        coding, x = self.encoding.coding, array(self.panel.samples.points.x)
        spans = (
            coding.spans[each.name] for each in coding.covariates if isinstance(each, Category)
        )
        return [(span, ~(x[:, span] == 1).any(0)) for span in spans]

    def predictable(self, table: Table) -> np.ndarray:
        """Which rows have a place, and a time and an exposure where those are needed."""
        extras = self.encoding.with_numeric_extras(table).extras
        usable = np.isfinite(table.coords).all(1)
        for role in {"time", "exposure"} & set(extras) & set(self.encoding.extras):
            usable &= extras[role] > 0 if role == "exposure" else np.isfinite(extras[role])
        return usable

    def of_table(self, table: Table, progress: Progress) -> Query:
        if not self.predictable(table).all():
            raise InputError(
                "Every row to predict needs finite coordinates, and its time or exposure."
            )
        table, known = self.encoding.with_numeric_extras(table), self.panel.samples.points
        points, new_class = self.encoding.encode(table, progress)
        if "order" in self.encoding.extras and points.order.isnan().any():
            nearest = known.order.cpu()[self.panel.tree.query(points.place)[1]]
            points = replace(points, order=points.order.where(~points.order.isnan(), nearest))
        exposure = table.extras.get("exposure")
        exposure = exposure if "exposure" in self.encoding.extras else np.ones(len(table))
        points = replace(points, order=points.order.nan_to_num()).to(known.place.device)
        return replace(self.of_points(points, exposure), new_class=torch.tensor(new_class))

    def of_points(self, points: Points, exposure: np.ndarray | None) -> Query:
        """`points.x` has NaN for gaps."""
        x, site, variance = array(points.x).copy(), array(points.site), np.zeros(len(points))
        for span, absent in self._absent_classes:
            x[(x[:, span][:, absent] == 1).any(1), span] = np.nan
        unfamiliar = self.encoding.coding.unfamiliar_gaps(x, array(points.codes))
        if np.isnan(x).any():
            x, variance = self._filler.fill(array(points.place), site, x, self.effects)
        gap = np.where(unfamiliar.any(1), variance, 0)
        familiar = variance - gap
        if self.centre and (site < 0).all():
            for column in np.flatnonzero(unfamiliar.any(0)).tolist():
                gap += unfamiliar[:, column] * self._nonlinear_gap_cost(column)
        return Query(
            self.encoding.with_covariates(points, x),
            self.panel.distance(points),
            torch.tensor(gap),
            torch.tensor(familiar),
            None if exposure is None else torch.tensor(exposure),
            torch.zeros(len(points), dtype=torch.bool),
        )

    def _centres(self, points: Points) -> tuple[Tensor, float]:
        """The means on the target's scale, and the variance that the slopes give the gaps."""
        query = self.of_points(points, None)
        centres = self.centre(replace(query, gap=0 * query.gap)) if self.centre else query.gap
        return centres, float((query.gap + query.familiar_gap).mean())

    @cached_property
    def _reference(self) -> tuple[Points, Tensor]:
        samples = self.panel.samples
        points = as_measured(samples[evenly(len(samples), REFERENCE_ROWS)])
        return points, self._centres(points)[0]

    def _nonlinear_gap_cost(self, column: int) -> float:
        """For a covariate: how much further than its slope says the mean moves without it."""
        if column not in self._gap_costs:
            coding, (points, whole) = self.encoding.coding, self._reference
            in_x, in_codes = map(points.tensor, coding.columns_of(coding.covariates[column].name))
            x, codes = points.x.masked_fill(in_x, torch.nan), points.codes.masked_fill(in_codes, 0)
            moved, linear = self._centres(replace(points, x=x, codes=codes))
            self._gap_costs[column] = max(0.0, float((moved - whole).square().mean()) - linear)
        return self._gap_costs[column]
