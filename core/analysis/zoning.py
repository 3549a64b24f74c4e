"""Divides maps into a few zones that are alike inside.

k-means cuts the smoothed maps into patches. Neighbouring patches are then joined, the small ones
first, always where that adds least to the variance within zones (Ward's rule). This is done from
several numbers of classes, and the division that explains most with the least border is kept.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.special import softmax

from .. import limits
from ..errors import InputError
from ..numerics import TINY
from ..numerics.chunks import evenly
from ..progress import Progress

SMALLEST_SHARE = 0.1  # of an average zone: the smallest area, unless one is given
SMOOTHING = 0.12  # of the side of a square of the smallest area; more would move the borders
LEAST_SMOOTHING = 0.7  # cells: enough to remove a speck of one cell
STARTS = 2, 3, 4, 6, 9, 14  # numbers of classes, besides the number of zones
CLUSTERED = 5000  # cells, which place a few class centres well enough
SETTLING = 3  # rounds in which the borders move to where the maps change
BORDER = 1  # the width of the strip that a border costs, in units of the smoothing
LEAST_WITHIN = 1e-6  # of a map's variance, for maps that are level within every zone


@dataclass
class Zones:
    labels: np.ndarray  # from 1, rising with the first map's mean; 0 outside every zone
    means: np.ndarray  # (zones, maps)
    low: np.ndarray  # nine in ten of a zone's cells lie between these two
    high: np.ndarray
    explained: float  # the share of the maps' variance that lies between the zones


def zones(
    maps: ArrayLike,
    count: int = 4,
    min_area: float | None = None,
    *,
    cell_area: ArrayLike = 1.0,
    contiguous: bool = True,
    progress: Progress | None = None,
) -> Zones:
    """`maps` is (rows, columns) or (maps, rows, columns), with NaN outside the field. Each map
    counts alike, whatever its units. No zone, nor part of one, is smaller than `min_area`, which
    is in the units of `cell_area`. Unless `contiguous`, a zone may have several parts.

    There are fewer zones than `count` if no more fit, and more if the field is in more pieces.

    >>> zones(np.repeat([[1.0] * 6 + [5.0] * 6], 6, 0), 2).means.tolist()
    [[1.0], [5.0]]
    """
    values, progress = np.array(maps, dtype=float, ndmin=3), progress or Progress()
    if values.ndim != 3 or np.ndim(maps) < 2:
        raise InputError("Give the maps as (rows, columns), or as (maps, rows, columns).")
    if not 2 <= count <= limits.ZONES or count != int(count):
        raise InputError(f"The number of zones must be from 2 to {limits.ZONES}, not {count}.")
    inside = np.isfinite(values).all(0)
    if not inside.any():
        raise InputError("No cell has a value in every map. Check that the maps and mask overlap.")
    areas = np.broadcast_to(np.asarray(cell_area, dtype=float), inside.shape)
    smallest = SMALLEST_SHARE * areas[inside].sum() / count if min_area is None else min_area
    inside = _without_islets(inside, areas, smallest, progress)
    if not np.ptp(values[:, inside], axis=1).any():
        raise InputError("The maps have one value everywhere, so there is nothing to divide.")
    field = _Field(values, inside, areas, smallest, int(count), contiguous)
    starts, divisions = sorted({field.count, *STARTS}), []
    for number, classes in enumerate(starts, 1):
        divisions.append(field.divided(classes))
        progress.done(number / len(starts))
    best = max(divisions, key=lambda zone: (zone.max(), field.merit(zone)))
    if (made := best.max() + 1) != count:
        progress.note(
            f"Only {made} of the {count} zones could be told apart above the smallest area."
            if made < count
            else f"The area is in {made} separate pieces, so it has {made} zones. To get {count}, "
            "let a zone have several parts."
        )
    means = field.means(best, values[:, inside].T)
    order = means[:, 0].argsort()
    low, high = np.stack(
        [np.quantile(values[:, inside][:, best == zone], [0.05, 0.95], axis=1) for zone in order], 1
    )
    labels = field.drawn(order.argsort()[best] + 1)
    return Zones(labels, means[order], low, high, field.explained(best))


def _without_islets(
    inside: np.ndarray, areas: np.ndarray, smallest: float, progress: Progress
) -> np.ndarray:
    piece = ndimage.label(inside)[0]
    kept = inside & (np.bincount(piece.ravel(), areas.ravel()) >= smallest)[piece]
    if not smallest >= 0 or not kept.any() or areas[kept].sum() < 2 * smallest:
        raise InputError(
            "Two zones of the smallest area do not fit into the mapped area. Give a smaller one."
        )
    if lost := int((inside & ~kept).sum()):
        progress.note(
            f"{lost:,} cells lie in separate pieces under the smallest area, and are in no zone."
        )
    return kept


class _Field:
    """The cells inside. A division is a number from 0 for each of them."""

    def __init__(
        self,
        values: np.ndarray,
        inside: np.ndarray,
        areas: np.ndarray,
        smallest: float,
        count: int,
        contiguous: bool,
    ) -> None:
        self.inside, self.areas, self.smallest = inside, areas[inside], smallest
        self.count, self.contiguous = count, contiguous
        cells = values[:, inside].T
        centred = cells - np.average(cells, 0, self.areas)
        self.values = centred / (cells.std(0) + TINY) * (np.ptp(cells, axis=0) > 0)
        self.sigma = max(SMOOTHING * np.sqrt(smallest / self.areas.mean()), LEAST_SMOOTHING)
        cover = self._blurred(np.ones(len(cells)))
        self.smooth = np.column_stack([self._blurred(each) / cover for each in self.values.T])

    def drawn(self, cells: np.ndarray) -> np.ndarray:
        grid = np.zeros(self.inside.shape, cells.dtype)
        grid[self.inside] = cells
        return grid

    def _blurred(self, cells: np.ndarray) -> np.ndarray:
        grid = self.drawn(cells.astype(np.float32))
        return ndimage.gaussian_filter(grid, self.sigma, mode="constant", truncate=3)[self.inside]

    def means(self, zone: np.ndarray, values: np.ndarray) -> np.ndarray:
        sums = np.column_stack([np.bincount(zone, self.areas * each) for each in values.T])
        return sums / np.bincount(zone, self.areas)[:, None]

    def explained(self, zone: np.ndarray) -> float:
        between = np.square(self.means(zone, self.values)[zone]).sum(1) @ self.areas
        return float(between / (np.square(self.values).sum(1) @ self.areas))

    def divided(self, classes: int) -> np.ndarray:
        from sklearn.cluster import KMeans  # slow to import

        some = self.smooth[evenly(len(self.smooth), CLUSTERED)]
        classes = min(classes, len(np.unique(some.round(4), axis=0)))
        zone = KMeans(classes, n_init=2, random_state=0).fit(some).predict(self.smooth)
        zone = self._joined(self._settled(self._settled(zone)))
        for _ in range(SETTLING):
            settled = self._joined(self._settled(zone))
            if settled.max() < zone.max():
                break
            zone = settled
        return zone

    def _settled(self, zone: np.ndarray) -> np.ndarray:
        """Each cell votes for the nearby zones that are like it, and takes the one with most votes
        around it. This removes spurs, and the thin rims that smoothing draws round a sharp edge."""
        zone = np.unique(zone, return_inverse=True)[1]
        means = self.means(zone, self.values)
        within = np.square(self.values - means[zone]).sum(1).mean() + LEAST_WITHIN
        near = np.array([self._blurred(zone == number) for number in range(len(means))])
        unlike = cdist(means, self.values, "sqeuclidean") / (2 * within)
        votes = softmax(np.where(near > 0, np.log(near.clip(1e-30)) - unlike, -np.inf), 0)
        return np.argmax([self._blurred(each) for each in votes], 0)

    def _borders(self, zone: np.ndarray) -> np.ndarray:
        """(2, edges): the zones on both sides of each cell's edge that parts two of them."""
        grid = self.drawn(zone + 1) - 1
        pairs = np.hstack([np.stack([e[:-1].ravel(), e[1:].ravel()]) for e in (grid, grid.T)])
        return pairs[:, (pairs[0] != pairs[1]) & (pairs.min(0) >= 0)]

    def merit(self, zone: np.ndarray) -> float:
        """What it explains, less the share of the field that lies along a border."""
        return self.explained(zone) - self._borders(zone).shape[1] * BORDER * self.sigma / len(zone)

    def _patches(self, classes: np.ndarray) -> np.ndarray:
        patch, grid = np.zeros(len(classes), dtype=int), self.drawn(classes + 1)
        for number in np.unique(classes):
            own = ndimage.label(grid == number + 1)[0][self.inside]
            patch = np.where(own > 0, own + patch.max(), patch)
        return patch - 1

    def _joined(self, classes: np.ndarray) -> np.ndarray:
        patch = self._patches(classes)
        pairs = np.unique(self._borders(patch), axis=1)
        groups = _Groups(np.bincount(patch, self.areas), self.means(patch, self.values), pairs)
        groups.absorb_under(self.smallest)
        if not self.contiguous:
            groups.make_all_neighbours()
        groups.reduce_to(self.count)
        return np.unique(groups.owner, return_inverse=True)[1][patch]


class _Groups:
    """Patches that are joined two at a time. `pairs` is (2, borders)."""

    def __init__(self, areas: np.ndarray, means: np.ndarray, pairs: np.ndarray) -> None:
        self.areas, self.means, self.pairs = areas, means, pairs
        self.owner = np.arange(len(areas))

    def absorb_under(self, smallest: float) -> None:
        while self.pairs.size:
            lesser = self.areas[self.pairs].min(0)
            if lesser.min() >= smallest:
                return
            self._join_cheapest(self.pairs[:, lesser == lesser.min()])

    def make_all_neighbours(self) -> None:
        left = np.unique(self.owner)
        self.pairs = left[np.array(np.triu_indices(len(left), 1))]

    def reduce_to(self, count: int) -> None:
        for _ in range(len(np.unique(self.owner)) - count):
            if self.pairs.size:
                self._join_cheapest(self.pairs)

    def _join_cheapest(self, pairs: np.ndarray) -> None:
        apart = np.square(self.means[pairs[0]] - self.means[pairs[1]]).sum(1)
        kept, gone = both = pairs[:, (apart / (1 / self.areas[pairs]).sum(0)).argmin()].copy()
        self.means[kept] = np.average(self.means[both], 0, self.areas[both])
        self.areas[kept] += self.areas[gone]
        self.owner[self.owner == gone] = self.pairs[self.pairs == gone] = kept
        self.pairs = self.pairs[:, self.pairs[0] != self.pairs[1]]
