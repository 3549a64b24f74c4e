"""The GWR family's kernels, and the search for a bandwidth."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..numerics.chunks import evenly

# Each kernel of distance / bandwidth, and how many bandwidths out it becomes negligible.
KERNELS: dict[str, tuple[Callable[[Tensor], Tensor], float]] = {
    "bisquare": (lambda u: (1 - u.square()).clamp(min=0).square(), 1),
    "gaussian": (lambda u: torch.exp(-u.square() / 2), 7),
    "exponential": (lambda u: torch.exp(-u), 25),
}
GOLDEN = 0.38197
# Neighbours, besides two for each term. The search starts above the first, as GWR4's and mgwr's
# do, so that it finds their minimum in a jagged criterion; it goes on down if it ends there.
USUAL_FEWEST, FEWEST = 40, 10
AT_THE_END = 3  # neighbours
CLOSE = 0.005  # bandwidths in this ratio give the same fit


def widened(distance: np.ndarray) -> np.ndarray:
    """So that the last neighbour lies just inside the kernel."""
    return distance * 1.0000001 + 1e-9


def widths(tree: KDTree, place: np.ndarray, bandwidth: float, adaptive: bool) -> np.ndarray:
    """The bandwidth at each place, as a distance."""
    if not adaptive:
        return np.full(len(place), bandwidth)
    return widened(tree.query(place, [int(np.clip(round(bandwidth), 2, tree.n))])[0][:, 0])


def _golden_section(
    score: Callable[[float], float], low: float, high: float, rounded: Callable[[float], float]
) -> float:
    left, right = (rounded(low + share * (high - low)) for share in (GOLDEN, 1 - GOLDEN))
    for _ in range(40):
        if abs(right - left) <= CLOSE * left:
            break
        if score(left) <= score(right):
            high, right = right, left
            left = rounded(low + GOLDEN * (high - low))
        else:
            low, left = left, right
            right = rounded(high - GOLDEN * (high - low))
    return min(left, right, key=score)


def best_bandwidth(
    aicc: Callable[[float], float],
    tree: KDTree,
    adaptive: bool,
    terms: int,
    most: int,
    may_narrow: bool,
) -> float:
    """`most` is in neighbours. With a link it should not narrow: few rows may be all yes or no."""
    aicc, fewest = cache(aicc), min(FEWEST + 2 * terms, most - 1)
    usual = USUAL_FEWEST + 2 * terms
    usual = usual if usual < most else fewest if may_narrow else most
    if not adaptive:
        ends = [fewest if may_narrow else usual, most]
        spans = np.median(tree.query(tree.data[evenly(tree.n, 500)], ends)[0], 0)
        low, high = spans * (0.3 if may_narrow else 1, 2) + 1e-6
        # In logs, since the ends may be a hundredfold apart.
        steps = _golden_section(
            lambda n: aicc(low * np.exp(n - 1)), 1, 1 + np.log(high / low), float
        )
        return float(low * np.exp(steps - 1))
    best = _golden_section(aicc, usual, most, round)
    if may_narrow and fewest < usual and best <= usual + AT_THE_END:
        best = min(best, _golden_section(aicc, fewest, best, round), key=aicc)
    return float(best)
