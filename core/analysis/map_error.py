"""The error to expect over a map, which differs from that among the samples."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.table import Table
from ..ensemble.model import Model
from ..progress import SILENT


def map_rmse(model: Model, cells: Table) -> float | None:
    """At the latest time. A covariate that the cells lack is unknown, as it is in the map."""
    if not model.blend.target.is_quantity:
        return None
    if "time" in model.encoding.extras:
        centre, unit = model.encoding.extras["time"]
        latest = centre + unit * float(model.panel.samples.points.place[:, -1].max())
        cells = replace(cells, extras={"time": np.full(len(cells), latest)})
    rows = np.flatnonzero(model.queries.predictable(cells))
    if not len(rows):
        return None
    return model.distribution(model.query(cells.take(rows), SILENT)).expected_rmse
