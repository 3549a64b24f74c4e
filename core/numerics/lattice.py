"""A function of place alone, computed on a lattice wherever a map is finer than the function.

Square cells are halved until their corners predict the midpoints well, and the places inside are
then interpolated from all nine nodes, which is closer still. Beside a sample the function has a
peak that no node may see, so there it is computed place by place. The cells are anchored at the
origin, so neighbouring tiles share their nodes.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

MIDPOINT_ERROR = 0.02  # of the yardstick. The interpolation's own error is about half of it at most
CLEAR = 0.9  # of its width, from a cell's centre to the nearest sample
FEWEST_IN_CELL = 10  # places; a cell costs four nodes, and may fail
COARSE = 36  # places in a cell, up to which it may have the whole error
FEWEST = 2000  # distinct places: fewer are no map, and get exact values

Columns = Callable[[np.ndarray], np.ndarray]
_NODES = np.array([*product(range(3), repeat=2)])
_LINE = np.array([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]])
_FROM_CORNERS = np.kron(_LINE, _LINE)


def _distinct(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of whole numbers: the distinct pairs, and each row's position among them."""
    low = np.array([each.min() for each in pairs.T])
    east, north = (pairs - low).T
    height = north.max() + 1
    keys, position = np.unique(east * height + north, return_inverse=True)
    return np.column_stack(np.divmod(keys, height)) + low, position


def _quadratic(inside: np.ndarray) -> np.ndarray:
    """The nine nodes' weights, from positions between 0 and 1."""
    east, north = (
        np.stack([(1 - t) * (1 - 2 * t), 4 * t * (1 - t), t * (2 * t - 1)]) for t in inside.T
    )
    return (east[:, None] * north).reshape(9, -1).T


def on_lattice(
    function: Columns, yardstick: Columns, place: np.ndarray, samples: KDTree
) -> np.ndarray:
    """`function` gives a row of values for each place, and `yardstick` turns those into the sizes
    that their errors are measured by."""
    distinct, position = np.unique(place @ [1, 1j], return_inverse=True)
    place = np.column_stack([distinct.real, distinct.imag])
    if len(place) < FEWEST:
        return function(place)[position]
    waiting, exact, parts = np.arange(len(place)), [], []
    width = 2 ** np.floor(np.log2(max(np.ptp(distinct.real), np.ptp(distinct.imag)) / 3))
    while len(waiting):
        cells, cell = _distinct(np.floor(place[waiting] / width).astype(np.int64))
        crowded = (counts := np.bincount(cell)) >= FEWEST_IN_CELL
        exact.append(waiting[~crowded[cell]])
        smooth = crowded.copy()
        smooth[crowded] = samples.query((cells[crowded] + 0.5) * width)[0] > CLEAR * width
        if smooth.any():
            nodes, node = _distinct((2 * cells[smooth, None] + _NODES).reshape(-1, 2))
            values, node = function(nodes * width / 2), node.reshape(-1, 9)
            errors = np.abs(values[node] - _FROM_CORNERS @ values[node])
            # In a finer map neighbours differ less, so a smaller step between cells would show.
            allowed = MIDPOINT_ERROR * np.sqrt(COARSE / np.maximum(counts[smooth], COARSE))
            passed = (errors <= allowed[:, None, None] * yardstick(values)[node]).all((1, 2))
            smooth[smooth] = passed
            rows, own = waiting[smooth[cell]], (smooth.cumsum() - 1)[cell[smooth[cell]]]
            weights = _quadratic(place[rows] / width % 1).ravel(), node[passed][own].ravel()
            matrix = sparse.csr_array(
                (*weights, 9 * np.arange(len(rows) + 1)), (len(rows), len(nodes))
            )
            parts.append((rows, matrix @ values))
        waiting, width = waiting[(crowded & ~smooth)[cell]], width / 2
    if len(rows := np.concatenate(exact)):
        parts.append((rows, function(place[rows])))
    order = np.empty(len(place), dtype=np.int64)
    order[np.concatenate([rows for rows, _ in parts])] = np.arange(len(place))
    return np.concatenate([values for _, values in parts])[order[position]]
