"""A random forest as the trend of a tiny table, whose few held-out rows cannot tell boosting when
to stop. Each split is the best of a few drawn at random (Geurts, Ernst and Wehenkel, 2006).
"""

from __future__ import annotations

import numpy as np

from ..data.points import Samples, array
from ..targets.scales import Scale
from .trees import DEPTH, Trees, position_of
from .trend import Trend

TREES, DRAWN = 128, 6
PARENT = 1  # a node's value leans on its parent's as if that were this many more rows


def forest(samples: Samples, scale: Scale, rng: np.random.Generator) -> Trend:
    """All the trees grow at once, a level at a time."""
    position, z = array(position_of(samples.points)).T, array(scale.forward(samples.y))
    weight, tree = 1 / array(samples.points.noise), np.arange(TREES)
    weight, level = weight / weight.mean(), np.average(z, weights=weight)
    leaf, values = np.zeros((TREES, len(z)), dtype=np.int64), np.zeros((TREES, 1))
    columns, edges = [], []
    for _ in range(DEPTH):
        column = rng.integers(len(position), size=(TREES, DRAWN))
        edge = position[column, rng.integers(len(z), size=(2, TREES, DRAWN))].mean(0)
        edge += 0.5  # half a ramp, so that the rows that are tied there lie wholly on its left
        split = 2 * leaf[:, None] + (position[column] > edge[..., None])
        inside = split[..., None, :] == np.arange(2 * values.shape[1])[:, None]
        left = weight * (z - level - np.take_along_axis(values, leaf, 1))
        sums = np.einsum("tdlr,tr->tdl", inside, left)
        steps = sums / (inside @ weight + PARENT)
        best = tree, (sums * steps).sum(-1).argmax(1)
        leaf, values = split[best], values.repeat(2, 1) + steps[best]
        columns.append(column[best])
        edges.append(edge[best])
    trees = Trees(np.stack(columns, 1), np.stack(edges, 1), (values / TREES).astype(np.float32))
    return Trend(scale, np.r_[level, np.zeros(len(position))], trees)
