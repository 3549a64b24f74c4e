"""Everything learned about how a table becomes points."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch

from ..codec import stored
from ..errors import InputError
from ..numerics.chunks import evenly
from ..numerics.neighbours import Search, sites_near
from ..progress import Progress
from ..sizes import REGRESSED
from . import columns
from .calendar import Calendar
from .covariates import Coding
from .points import Points, Samples, array
from .space import Space
from .suspects import rough_predictions
from .table import Context, Table


@stored("encoding", "covariates space extras extra_names calendar")
@dataclass(frozen=True)
class Encoding:
    coding: Coding
    space: Space
    extras: dict[str, list[float]]  # centre and unit of the time, exposure and order columns
    extra_names: dict[str, str]
    calendar: Calendar | None = None

    @classmethod
    def learn(cls, table: Table, coding: Coding, context: Context) -> Encoding:
        space = Space.learn(table.coords, context)
        extras = {}
        for role, values in table.extras.items():
            if role == "error":
                continue  # only training reads it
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

    def with_numeric_extras(self, table: Table) -> Table:
        return numeric_extras(table, self.extra_names, self.extras.get("time", [0.0])[0])

    def with_calendar(self, time: np.ndarray, samples: Samples, progress: Progress) -> Encoding:
        """With the trend and the season that the samples show, if any."""
        place, x = array(samples.points.place)[:, :-1], array(samples.points.ranks)
        z, rows = array(samples.y), evenly(len(time), REGRESSED)
        z = np.arcsinh((z - np.median(z)) / z.std())  # so that a few large values decide nothing
        residual = z[rows] - rough_predictions(z, place, x, np.arange(len(z)), rows)
        if not (calendar := Calendar.learn(time[rows], residual)).width:
            return self
        progress.note(f"In time, the target shows {calendar}. Forecasts carry that on.")
        return replace(self, coding=replace(self.coding, added=calendar.width), calendar=calendar)

    def with_pace(self, pace: float) -> Encoding:
        """With time counting `pace` times as far."""
        centre, unit = self.extras["time"]
        return replace(self, extras=self.extras | {"time": [centre, unit / pace]})

    def encode(
        self, table: Table, progress: Progress, training: bool = False
    ) -> tuple[Points, np.ndarray]:
        """The points, with NaN for gaps, and which have a class that training did not see.
        `table.extras` must already be numbers."""

        def standardised(role: str) -> np.ndarray:
            centre, unit = self.extras[role]
            return (table.extras[role] - centre) / unit

        count, place = len(table), self.space.place(table.coords)
        site = sites_near(place) if training else np.full(count, -1)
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
        if self.calendar:
            x[:, -self.calendar.width :] = self.calendar.columns(table.extras["time"])
        columns = (place, x, x, codes, site, noise, order.astype(np.float32), np.ones(count))
        return Points(*map(torch.as_tensor, columns)), new_class

    def with_covariates(self, points: Points, x: np.ndarray) -> Points:
        x = x.astype(np.float32)
        return replace(points, x=points.tensor(x), ranks=points.tensor(self.coding.ranks(x)))


def numeric_extras(table: Table, names: dict[str, str], usual_time: float = 0.0) -> Table:
    extras = {
        role: columns.as_numbers(names.get(role, role), values)
        for role, values in table.extras.items()
    }
    if "time" in extras:
        extras["time"] = columns.with_dates(extras["time"], usual_time)
    return replace(table, extras=extras)


def _first_pace(place: np.ndarray) -> float:
    """How far one standard deviation of time counts in space, until a kernel has learned better.

    With stations, one visit to the next counts about as far as a few stations away.
    """
    site = sites_near(place)
    distinct = place[np.unique(site, return_index=True)[1]]
    distance, _ = Search(distinct, np.arange(len(distinct))).nearest(distinct[:2000], 8)
    return max(1.0, len(place) / len(distinct) * float(np.median(distance[:, -1])) / 3.5)
