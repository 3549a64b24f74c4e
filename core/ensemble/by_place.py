"""A model without covariates depends on the place alone, so a fine map can be interpolated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from ..data.points import Estimate, Query, array
from ..numerics.lattice import FEWEST, on_lattice
from ..targets.base import Target
from ..targets.curve import SCORES
from .panel import Panel

_SHAPE_YARDSTICK = (1 + SCORES**2).numpy()  # a far quantile matters less than a central one


def interpolated(
    exact: Callable[[Query], Estimate], query: Query, panel: Panel, target: Target, shaped: bool
) -> Estimate:
    if len(query) < FEWEST:
        return exact(query)
    scale, bounds = target.scale, target.bounds

    def columns(place: np.ndarray) -> np.ndarray:
        points = query.points.moved_to(place)
        alike = query[np.zeros(len(place), dtype=np.int64)]
        found = exact(replace(alike, points=points, distance=panel.distance(points)))
        shape = [] if found.shape is None else [found.shape]
        return array(torch.column_stack([found.mean, found.sd, *shape]))

    def yardstick(values: np.ndarray) -> np.ndarray:
        mean, sd = values[:, :2].T
        in_units = sd / scale.slope(torch.tensor(mean)).numpy()
        # Close to a limit, the distribution is no wider than its mean is far from it.
        room = np.minimum(mean - bounds.low, bounds.high - mean)
        shape = np.tile(_SHAPE_YARDSTICK[: values.shape[1] - 2], (len(values), 1))
        return np.column_stack([np.minimum(in_units, room), sd, shape])

    values = torch.from_numpy(on_lattice(columns, yardstick, array(query.points.place), panel.tree))
    mean, sd = values[:, :2].T.contiguous()
    return Estimate(mean.clamp(bounds.low, bounds.high), sd, values[:, 2:] if shaped else None)
