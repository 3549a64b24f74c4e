"""The coding of covariates, learned at training and stored with the model."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from .. import limits
from ..codec import stored
from ..errors import InputError
from ..numerics import TINY
from ..progress import Progress
from . import columns
from .spectra import Spectrum
from .table import Table

FEW_CLASSES = 12  # up to this many become 0/1 columns; more are kept as codes


@stored("quantity", "name centre spread quantiles normal_scores flags_gaps decimal_mark suspects")
@dataclass(frozen=True)
class Quantity:
    name: str
    centre: float
    spread: float
    knots: np.ndarray  # quantiles of the standardised values
    scores: np.ndarray  # their normal scores
    flags_gaps: bool  # gaps were common in training, so a gap may itself say something
    decimal_mark: str
    suspects: list[float] = field(default_factory=list)  # values that training took for gaps

    @classmethod
    def learn(cls, name: str, values: np.ndarray, mark: str, suspects: list[float]) -> Quantity:
        known = np.sort(values[~np.isnan(values)])
        knots = np.unique(np.quantile(known, np.linspace(0, 1, 33), method="nearest"))
        middle = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / 2
        scores = ndtri(np.clip(middle / len(known), 0.004, 0.996))
        # A rare 0/1 value would lie dozens of standard deviations out.
        spread = float(np.ptp(known) / 2 if len(knots) == 2 else known.std())
        centre, gaps = float(known.mean()), len(values) - len(known)
        flags_gaps = gaps >= max(10, 0.01 * len(values))
        knots = (knots - centre) / spread
        return cls(name, centre, spread, knots, scores, flags_gaps, mark, suspects)

    @property
    def width(self) -> int:
        return 1 + self.flags_gaps

    @property
    def extent(self) -> np.ndarray:
        return self.knots[[0, -1]] * self.spread + self.centre

    def numbers(self, cells: np.ndarray) -> np.ndarray:
        values = columns.as_numbers(self.name, cells, self.decimal_mark)
        return columns.with_dates(values, self.centre)

    def is_fill(self, values: np.ndarray) -> np.ndarray:
        return columns.likely_fill(values, *self.extent) | np.isin(values, self.suspects)

    def encode(self, cells: np.ndarray, progress: Progress) -> np.ndarray:
        values = self.numbers(cells)
        if (fill := self.is_fill(values)).any():
            progress.note(
                f"'{self.name}' holds {values[fill][0]:g}, a likely no-data value. It counts as a "
                "gap."
            )
        values, (low, high) = np.where(fill, np.nan, values), self.extent
        if ((values < 2 * low - high) | (values > 2 * high - low)).any():
            progress.note(
                f"'{self.name}' has values far outside those in training ({low:g} to {high:g}). "
                "Check its units."
            )
        standard = (values - self.centre) / self.spread
        return np.column_stack([standard, np.isnan(values)][: self.width])


@stored("category", "name labels")
@dataclass(frozen=True)
class Category:
    name: str
    labels: list[str]

    @property
    def width(self) -> int:
        return len(self.labels) if len(self.labels) <= FEW_CLASSES else 0

    def codes(self, cells: np.ndarray, progress: Progress) -> np.ndarray:
        """Each row's class, counted from 1; 0 is a gap, and -1 a class that training did not
        see."""
        labels, position = columns.as_classes(cells)
        known = {label: code for code, label in enumerate(self.labels, 1)}
        if new := [label for label in labels if label not in known]:
            progress.note(
                f"'{self.name}' has classes that training did not see, such as '{new[0]}'. "
                "They count as unknown."
            )
        return np.array([*(known.get(label, -1) for label in labels), 0])[position]


Covariate = Quantity | Category | Spectrum


def is_quantity(name: str, cells: np.ndarray, categorical: list[str]) -> bool:
    return name not in categorical and columns.holds_numbers(cells)


def without_bands(table: Table, spectrum: Spectrum | None) -> Table:
    bands = set(spectrum.bands if spectrum else ())
    return replace(table, columns={k: v for k, v in table.columns.items() if k not in bands})


def _learn_category(
    name: str, cells: np.ndarray, declared: bool, progress: Progress
) -> Category | None:
    labels, position = columns.as_classes(cells)
    if len(labels) < 2:
        progress.note(f"'{name}' is constant or empty, and is left out.")
        return None
    if not declared and len(labels) > FEW_CLASSES and columns.have_units(labels):
        raise InputError(
            f"'{name}' has values such as '{min(labels)}'. Remove the units to use them as "
            "numbers, or list the field as a class."
        )
    if not declared and any(label[0].isdigit() for label in labels):
        progress.note(f"'{name}' is read as {len(labels):,} classes, not as numbers.")
    if len(labels) > max(FEW_CLASSES, 0.6 * len(cells)):
        progress.note(f"'{name}' differs in most rows, like an id or free text, and is left out.")
        return None
    limits.check(len(labels), limits.CLASSES, f"classes in '{name}'", "Merge the rare ones.")
    # One row cannot tell its class's effect from its own noise, and is often a misspelling.
    counts = dict(zip(labels, np.bincount(position[position >= 0]), strict=True))
    common = [label for label in labels if counts[label] > 1]
    if lone := sorted(set(labels) - set(common)):
        progress.note(
            f"'{name}' has classes that only one row holds, such as '{lone[0]}' ({len(lone):,} in "
            "all). They count as unknown."
        )
    return Category(name, common) if len(common) > 1 else None


def _learn_quantity(
    name: str,
    cells: np.ndarray,
    y: np.ndarray,
    suspects: list[float],
    seen: dict[str, np.ndarray],
    progress: Progress,
) -> Quantity | None:
    values = columns.as_numbers(name, cells)
    if (days := columns.compact_days(values)) is not None:
        progress.note(f"'{name}' is read as dates, such as {np.nanmax(values):.0f}.")
        values = days
    values = np.where(np.isin(values, suspects), np.nan, values)
    known = values[~np.isnan(values)]
    if len(known) < 2 or np.ptp(known) <= 1e-12 * np.abs(known).max():
        progress.note(f"'{name}' is constant or empty, and is left out.")
        return None
    direction, beside = _direction(values), np.where(np.isnan(values), np.nan, y)
    if len(known) >= limits.FEWEST_ROWS and abs(direction @ _direction(beside)) > 1 - 1e-10:
        raise InputError(f"The covariate '{name}' is a copy of the target. Leave it out.")
    if twin := next((other for other in seen if abs(seen[other] @ direction) > 1 - 1e-10), None):
        progress.note(f"'{name}' is a multiple or a copy of '{twin}', and is left out.")
        return None
    seen[name] = direction
    counts_up = np.ptp(known) == len(known) - 1 and np.all(known % 1 == 0)
    if (counts_up or re.fullmatch(r"(f|object|.*_)?id", name.lower())) and len(
        np.unique(known)
    ) == len(known):
        progress.note(
            f"'{name}' looks like a row id. Leave it out unless its order means something."
        )
    return Quantity.learn(name, values, columns.decimal_mark(name, cells), suspects)


def _direction(values: np.ndarray) -> np.ndarray:
    """A unit vector that two columns share, up to sign, when one is a linear map of the other."""
    # Folding the rows keeps it short, while a rare value still tells two columns apart.
    mixed = np.nan_to_num(values - np.nanmean(values))
    sketch = np.bincount(np.arange(len(mixed)) % 4099, mixed)
    return sketch / (np.linalg.norm(sketch) + TINY)


@stored("covariates", "used offered added")
@dataclass(frozen=True)
class Coding:
    covariates: list[Covariate]
    offered: list[str]
    added: int = 0  # columns after the covariates' own, which the calendar fills

    @classmethod
    def learn(
        cls,
        table: Table,
        y: np.ndarray,
        categorical: list[str],
        suspects: dict[str, list[float]],
        spectrum: Spectrum | None,
        progress: Progress,
    ) -> Coding:
        if unknown := [name for name in categorical if name not in table.columns]:
            raise InputError(
                f"'{unknown[0]}' is listed as a class, but is not among the covariates."
            )
        seen: dict[str, np.ndarray] = {}
        learned = [
            _learn_quantity(name, cells, y, suspects.get(name, []), seen, progress)
            if is_quantity(name, cells, categorical)
            else _learn_category(name, cells, name in categorical, progress)
            for name, cells in sorted(without_bands(table, spectrum).columns.items())
        ]

        def fingerprint(covariate: Covariate) -> Any:
            """Puts the covariates in an order that their names, order and units do not change."""
            if covariate.name not in seen:
                return 2 + columns.as_classes(table.columns[covariate.name])[1] @ np.arange(len(y))
            direction = seen[covariate.name]
            return abs(direction @ np.cos(np.arange(len(direction)))) / len(direction)

        used: list[Covariate] = sorted(filter(None, learned), key=fingerprint)
        return cls([*used, spectrum] if spectrum else used, list(table.columns))

    @property
    def spectrum(self) -> Spectrum | None:
        return next((each for each in self.covariates if isinstance(each, Spectrum)), None)

    @property
    def singles(self) -> list[Quantity | Category]:
        """The covariates that are one column each, in the order that they were offered."""
        singles = (each for each in self.covariates if not isinstance(each, Spectrum))
        return sorted(singles, key=lambda each: self.offered.index(each.name))

    @property
    def inputs(self) -> list[str]:
        """The columns that a prediction reads, in the order that they were offered."""
        used = {*(each.name for each in self.singles), *getattr(self.spectrum, "bands", ())}
        return [name for name in self.offered if name in used]

    @property
    def names(self) -> list[str]:
        return [each.name for each in (*self.singles, self.spectrum) if each]

    @property
    def quantities(self) -> list[Quantity]:
        return [each for each in self.singles if isinstance(each, Quantity)]

    @property
    def coded(self) -> list[Category]:
        """The covariates with too many classes for 0/1 columns."""
        return [each for each in self.covariates if isinstance(each, Category) and not each.width]

    @property
    def spans(self) -> dict[str, slice]:
        """Each covariate's columns in the encoded matrix."""
        ends = np.cumsum([covariate.width for covariate in self.covariates])
        return {
            covariate.name: slice(int(end) - covariate.width, int(end))
            for covariate, end in zip(self.covariates, ends, strict=True)
        }

    @property
    def width(self) -> int:
        return sum(each.width for each in self.covariates) + self.added

    def columns_of(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Masks of one covariate's columns in the encoded matrix, and among the codes."""
        in_x = np.zeros(self.width, dtype=bool)
        in_x[self.spans[name]] = True
        return in_x, np.array([each.name == name for each in self.coded], dtype=bool)

    def unfamiliar_gaps(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """(rows, covariates): the gaps that the members have not learned to allow for."""
        coded = dict(zip((each.name for each in self.coded), codes.T, strict=True))
        # The last column is the gap flag if there is one, and that is empty only when the whole
        # covariate is absent.
        gaps = [
            coded[name] == 0 if name in coded else np.isnan(x[:, span.stop - 1])
            for name, span in self.spans.items()
        ]
        return np.array(gaps, dtype=bool).reshape(len(gaps), len(x)).T

    def encode(self, table: Table, progress: Progress) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Standardised values with NaN for gaps, class codes, and which rows have a new class.

        An absent column is all gaps.
        """
        x = np.full((len(table), self.width), np.nan, np.float32)
        codes = np.zeros((len(table), len(self.coded)), dtype=np.int64)
        spans, new_class = self.spans, np.zeros(len(table), dtype=bool)
        if self.spectrum:
            x[:, spans[self.spectrum.name]] = self.spectrum.encode(table)
        for covariate in (each for each in self.singles if each.name in table.columns):
            cells, span = table.columns[covariate.name], spans[covariate.name]
            if isinstance(covariate, Quantity):
                x[:, span] = covariate.encode(cells, progress)
                continue
            code = covariate.codes(cells, progress)
            new_class |= code < 0
            if covariate.width:
                x[code > 0, span] = np.eye(covariate.width)[code[code > 0] - 1]
            else:
                codes[:, self.coded.index(covariate)] = code.clip(0)
        return x, codes, new_class

    def ranks(self, x: np.ndarray) -> np.ndarray:
        """Normal scores, which spread out a skewed covariate. 0/1 columns stay as they are."""
        ranks, spans = x.astype(np.float32), self.spans
        for quantity in self.quantities:
            if len(quantity.knots) > 2:
                column = spans[quantity.name].start
                ranks[:, column] = np.interp(x[:, column], quantity.knots, quantity.scores)
        return ranks
