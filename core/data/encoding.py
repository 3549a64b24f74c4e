"""Everything learned about how a table becomes points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from ..errors import InputError
from ..progress import Progress
from ..storage.codec import storable
from . import columns
from .covariates import Coding
from .neighbours import Search, sites_of
from .points import Points
from .space import Space
from .table import Context, Table


@storable
@dataclass
class Encoded:
    """The arrays behind `Points`, on the CPU."""

    place: np.ndarray
    x: np.ndarray
    gaps: np.ndarray  # which cells of x were empty
    codes: np.ndarray
    site: np.ndarray
    noise: np.ndarray
    order: np.ndarray
    new_class: np.ndarray  # rows with a class that training did not see

    def take(self, rows: np.ndarray) -> Encoded:
        return Encoded(*(values[rows] for values in vars(self).values()))


@storable
@dataclass
class Encoding:
    coding: Coding
    space: Space
    extras: dict[str, list[float]]  # centre and unit of the time, exposure and order columns
    extra_names: dict[str, str]

    @classmethod
    def learn(cls, table: Table, y: np.ndarray, context: Context, progress: Progress) -> Encoding:
        coding = Coding.learn(table, y, context.categorical, progress)
        space = Space.learn(table.coords, context)
        extras = {}
        for role, values in table.extras.items():
            extras[role] = [float(np.nanmean(values)), float(np.nanstd(values))]
            if role != "exposure" and not extras[role][1] > 0:
                raise InputError(
                    f"The {role} field '{context.extra_names.get(role, role)}' is constant."
                )
        if "time" in extras:
            extras["time"][1] /= _first_pace(space.place(table.coords))
        return cls(coding, space, extras, context.extra_names)

    @property
    def timed(self) -> bool:
        return "time" in self.extras

    def encode(self, table: Table, progress: Progress, training: bool = False) -> Encoded:
        """Gaps in x are left as NaN. `table.extras` must already be numbers."""

        def standardised(role: str) -> np.ndarray:
            centre, unit = self.extras[role]
            return (table.extras[role] - centre) / unit

        count, place = len(table), self.space.place(table.coords)
        site = sites_of(place) if training else np.full(count, -1)
        if self.timed:
            if "time" not in table.extras:
                raise InputError(
                    "The model was trained with time, so a prediction needs a date or time."
                )
            place = np.column_stack([place, standardised("time")])
        noise, order = np.ones(count), np.full(count, np.nan)
        if training and "exposure" in self.extras:
            noise = self.extras["exposure"][0] / table.extras["exposure"]
        if "order" in self.extras and "order" in table.extras:
            order = standardised("order")
        x, codes, new_class = self.coding.encode(table, progress)
        return Encoded(place, x, np.isnan(x), codes, site, noise, order, new_class)

    def points(self, rows: Encoded, device: torch.device) -> Points:
        x = rows.x.astype(np.float32)
        parts = (
            rows.place,
            x,
            self.coding.ranks(x),
            rows.codes,
            rows.site,
            rows.noise,
            rows.order.astype(np.float32),
        )
        return Points(*(torch.as_tensor(part, device=device) for part in parts))


def numeric_extras(table: Table, names: dict[str, str]) -> Table:
    extras = {
        role: columns.as_numbers(names.get(role, role), values)
        for role, values in table.extras.items()
    }
    return Table(table.coords, table.columns, extras)


def _first_pace(place: np.ndarray) -> float:
    """How far one standard deviation of time counts in space, until a kernel has learned better.

    With stations, one visit to the next counts about as far as a few stations away.
    """
    site = sites_of(place)
    distinct = place[np.unique(site, return_index=True)[1]]
    distance, _ = Search(distinct, np.arange(len(distinct))).nearest(distinct[:2000], 8)
    return max(1.0, len(place) / len(distinct) * float(np.median(distance[:, -1])) / 3.5)
