"""The work behind the algorithms that say what to do next."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ..analysis import zoning
from ..analysis.sampling import next_samples
from ..analysis.sampling_plan import SamplingPlan
from ..data.points import Query
from ..data.table import Table
from ..ensemble.model import Model
from ..errors import InputError
from ..labels import CONFIDENCE
from ..progress import Progress
from .products import Columns, usable_rows

SHOWN = ("pred_mean", "pred_sd", "p_exceed", CONFIDENCE)


def plan_samples(
    model: Model,
    tables: list[Table],
    strict: list[str],
    count: int,
    threshold: float | None,
    progress: Progress,
) -> tuple[SamplingPlan, Columns]:
    """The first table is the map, and the last the candidates. Also predicts at the chosen."""
    queries: list[Query] = []
    for table in tables:
        rows = usable_rows(model, table, [] if queries else strict, progress)
        if not len(rows):
            raise InputError("None of the places can be predicted: each lacks a location or data.")
        queries.append(model.query(table.take(rows), progress.part(0, 0)))
    candidates = queries[1] if len(queries) > 1 else None
    plan = next_samples(model, queries[0], count, threshold, candidates, progress)
    columns = model.blend.target.columns(model.distribution(queries[-1][plan.rows]), [], threshold)
    shown = {name: values for name, values in columns.items() if name in SHOWN}
    return replace(plan, rows=rows[plan.rows]), shown


def zones(progress: Progress, **arguments: Any) -> dict[str, Any]:
    return asdict(zoning.zones(**arguments, progress=progress))
