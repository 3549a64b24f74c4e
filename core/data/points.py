"""Encoded rows, as tensors: the one form in which members, the blend and the analyses see them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ..codec import stored

R = TypeVar("R", bound="Rows")


@dataclass(frozen=True)
class Rows:
    """Columns that are cut, joined and moved together. A column may be None, or rows itself."""

    def _columns(self) -> list[Any]:
        return list(vars(self).values())

    def _each(self: R, change: Callable[[Any], Any]) -> R:
        return type(self)(*(None if each is None else change(each) for each in self._columns()))

    def __len__(self) -> int:
        return len(self._columns()[0])

    def __getitem__(self: R, rows: Any) -> R:
        if isinstance(rows, np.ndarray):
            rows = torch.as_tensor(rows)
        if not (isinstance(rows, Tensor) and rows.dtype == torch.int64):
            return self._each(lambda column: column[rows])
        return self._each(lambda c: c[rows] if isinstance(c, Rows) else take(c, rows))

    def to(self: R, device: torch.device) -> R:
        return self._each(lambda column: column.to(device))

    @classmethod
    def joined(cls: type[R], parts: Sequence[R], join: Callable[..., Tensor] = torch.cat) -> R:
        def one(columns: Any) -> Any:
            if isinstance(columns[0], Rows):
                return type(columns[0]).joined(columns, join)
            return None if columns[0] is None else join(columns)

        return cls(*map(one, zip(*(part._columns() for part in parts), strict=True)))

    @classmethod
    def restored(cls: type[R], **columns: Any) -> R:
        return cls(**columns)._each(lambda c: c if isinstance(c, Rows) else torch.as_tensor(c))


@stored("points", "place covariates ranks codes site noise order readings error")
@dataclass(frozen=True)
class Points(Rows):
    """Any leading dimensions, then one for the columns."""

    place: Tensor  # scaled position; with time, that is the last column
    x: Tensor  # standardised covariates; NaN for a gap, until `gaps.py` has filled it
    ranks: Tensor  # their normal scores
    codes: Tensor  # classes of the covariates that have many; 0 for unknown
    site: Tensor  # shared by training rows at one location; -1 for a new place
    noise: Tensor  # relative noise variance, from the exposure or the error
    order: Tensor  # what the LSTM can scan by
    readings: Tensor  # how many rows it stands for: 1, unless `pools.py` has joined them
    error: Tensor | None = None  # a sample's own error variance; kriging puts it on its scale

    def moved_to(self, place: np.ndarray) -> Points:
        """The first row, at each of these places."""
        return replace(self[np.zeros(len(place), dtype=np.int64)], place=self.tensor(place))

    def tensor(self, values: np.ndarray) -> Tensor:
        """An array on the same device as these points."""
        return torch.as_tensor(values, device=self.place.device)


@stored("samples", "points values gaps")
@dataclass(frozen=True)
class Samples(Rows):
    """Points with a measured value."""

    points: Points
    y: Tensor  # for counts with an exposure, the rate
    gaps: Tensor  # which cells of x were empty


@dataclass(frozen=True)
class Query(Rows):
    """Points to predict at, with what is known of each besides. That stays on the CPU."""

    points: Points
    distance: Tensor  # from the nearest sample
    gap: Tensor  # the variance that empty covariates add, on the target's scale
    familiar_gap: Tensor  # the same, for gaps of a kind that training saw
    exposure: Tensor | None
    new_class: Tensor  # whether it has a class that training did not see
    error: Tensor | None = None  # the error variance of a held-out reading


@dataclass(frozen=True)
class Estimate(Rows):
    """What a member says of each row, or their blend; or, in a column each, all the members."""

    mean: Tensor  # in the target's units
    sd: Tensor  # on the scale of whoever says it
    shape: Tensor | None = None  # standardised quantiles, from a member that learns a shape


def take(values: Tensor, rows: Tensor) -> Tensor:
    """`values[rows]`, several times faster."""
    if rows.ndim == 1:
        return values.index_select(0, rows.to(values.device))
    taken = values.index_select(0, rows.flatten().to(values.device))
    return taken.view(*rows.shape, *values.shape[1:])


def array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()
