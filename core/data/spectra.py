"""Many columns that repeat each other, such as a spectrum's bands, as one covariate.

Their principal components stand for them. The target has no say in those, so nothing leaks.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import limits
from ..codec import stored
from ..errors import UnitsError
from ..progress import Progress
from . import columns
from .table import Table

FEWEST_BANDS = 100  # fewer columns are each worth their own effect
ALIKE = 0.9  # a band's correlation with some other one
COMPONENTS = 32  # a soil's signal can lie as deep as this
ROWS = 1000  # enough to find the bands and their components
FIRST_SD = 2.0  # that of the first component, which stands for many columns
WILD = 20  # typical deviations, beyond which a customary no-data number is taken for one
WHOLESALE = 10  # a spectrum so many times brighter or darker is in other units


def _matrix(table: Table, names: list[str]) -> np.ndarray:
    """An absent band is all gaps."""
    absent = np.full(len(table), np.nan)
    cells = (columns.as_numbers(name, table.columns.get(name, absent)) for name in names)
    return np.array([*cells]).reshape(len(names), len(table)).T


def _cleaned(values: np.ndarray) -> np.ndarray:
    """With no-data numbers as gaps."""
    usual = np.ma.masked_array(values, np.isnan(values) | columns.is_customary(values))
    wild = np.abs(values - usual.mean(0)) > WILD * usual.std(0)
    return np.where(usual.mask & np.ma.filled(wild, True), np.nan, values)


def _standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With gaps as 0; then the centres and the spreads."""
    known = np.ma.masked_invalid(values)
    centre, spread = known.mean(0).filled(0), known.std(0).filled(0)
    return np.nan_to_num((values - centre) / np.where(spread > 0, spread, 1)), centre, spread


@stored("spectrum", "name bands centres spreads axes sizes")
@dataclass(frozen=True)
class Spectrum:
    name: str
    bands: list[str]
    centre: np.ndarray
    spread: np.ndarray
    axes: np.ndarray  # (bands, components), orthonormal
    sizes: np.ndarray  # the components' standard deviations

    @classmethod
    def find(cls, table: Table, numbers: list[str], progress: Progress) -> Spectrum | None:
        """Among the columns named in `numbers`. The rows must be in a random order."""
        if len(numbers) < FEWEST_BANDS:
            return None
        z, centre, spread = _standardised(_cleaned(_matrix(table.take(slice(ROWS)), numbers)))
        likeness = np.abs(z.T.astype(np.float32) @ z.astype(np.float32)) / len(z)
        np.fill_diagonal(likeness, 0)
        chosen = likeness.max(1) > ALIKE
        # Noisy bands repeat no other, but so many of them could not each have an effect.
        if ((spread > 0) & ~chosen).sum() > min(max(len(table), FEWEST_BANDS), limits.UNREDUCED):
            chosen = spread > 0
        if chosen.sum() < FEWEST_BANDS:
            return None
        left, sizes, axes = np.linalg.svd(z[:, chosen], full_matrices=False)
        count = min(COMPONENTS, len(z) - 2, int((sizes > 1e-6 * sizes[0]).sum()))
        bands = [name for name, each in zip(numbers, chosen, strict=True) if each]
        progress.note(
            f"{len(bands):,} covariates, from '{bands[0]}' to '{bands[-1]}', are read as one "
            f"spectrum of {count} principal components. To use each by itself, untick 'Reduce "
            "spectra' (REDUCE_SPECTRA)."
        )
        signed = axes[:count].T * np.where(left[0, :count] < 0, -1, 1)
        name, sizes = f"{bands[0]}_to_{bands[-1]}", sizes[:count] / len(z) ** 0.5
        return cls(name, bands, centre[chosen], spread[chosen], signed, sizes)

    @property
    def width(self) -> int:
        return len(self.sizes)

    def encode(self, table: Table) -> np.ndarray:
        """Scaled halfway between their own sizes, which drown the fine features, and equal ones,
        which let noise in. A row that lacks most bands is a gap."""
        values = _matrix(table, self.bands)
        z = (values - self.centre) / self.spread
        gaps = np.isnan(z) | ((np.abs(z) > WILD) & columns.is_customary(values))
        scores, lacking = np.where(gaps, 0, z) @ self.axes, gaps.mean(1)
        for row in np.flatnonzero((lacking > 0) & (lacking <= 0.5)):
            # The likeliest scores, if what the components leave is noise of the last one's size.
            known, penalty = self.axes[~gaps[row]], (self.sizes[-1] / self.sizes) ** 2
            scores[row] = np.linalg.solve(
                known.T @ known + np.diag(lacking[row] * penalty), scores[row]
            )
        scores[lacking > 0.5] = np.nan
        return scores * FIRST_SD / np.sqrt(self.sizes * self.sizes[0])

    def check_units(self, table: Table) -> None:
        ratios = np.abs(_matrix(table, self.bands)) / np.hypot(self.centre, self.spread)
        level = np.median(ratios[ratios > 0]) if (ratios > 0).any() else 1
        if not 1 / WHOLESALE < level < WHOLESALE:
            raise UnitsError(
                f"The bands from '{self.bands[0]}' to '{self.bands[-1]}' are about "
                f"{level:.2g} times those in training."
            )
