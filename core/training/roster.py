"""Stage 3: each of the recipe's learners trains its members on the folds."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from ..members import learner
from ..members.base import Plan, Trained
from ..progress import SILENT, Progress


def train_members(plan: Plan, lanes: int, progress: Progress, package: str = "") -> list[Trained]:
    """With several `lanes`, the other learners train while the leading one does."""
    learners = {name: learner(name, package) for name in plan.settings.learners}
    # Each has its own random numbers, so that it depends neither on the lanes nor on the others.
    rngs = {name: np.random.default_rng([plan.settings.seed, *name.encode()]) for name in learners}
    shares_time = lanes > 1 and any(each.leads for each in learners.values())
    with ThreadPoolExecutor(lanes) as pool:
        aside = {
            name: pool.submit(each.fit, plan, rngs[name], SILENT)
            for name, each in learners.items()
            if shares_time and not each.leads
        }
        watched = {name: each for name, each in learners.items() if name not in aside}
        edges = np.cumsum([0, *(each.time for each in watched.values())])
        fitted = {}
        for (name, each), (start, end) in zip(watched.items(), pairwise(edges), strict=True):
            part = progress.part(start / edges[-1], end / edges[-1], each.stage)
            fitted[name] = each.fit(plan, rngs[name], part)
        fitted |= {name: future.result() for name, future in aside.items()}
    return [trained for name in learners for trained in fitted[name]]
