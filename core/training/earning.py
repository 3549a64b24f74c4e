"""A member must earn the time that it takes in a map.

At the best shares, the squared error that a blend gains from a member is the mean square by which
the member moves it. That can be measured on few rows, whereas a difference of two errors cannot.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..members.base import Plan, Trained
from .evidence import Evidence
from .sharing import Contest

SPARED = 0.01  # of the squared error, for all idle members together: half a percent of the RMSE


def with_idle_standing_by(plan: Plan, roster: list[Trained], near: Evidence) -> list[Trained]:
    """The slowest members are tried first."""
    contest = Contest.of(plan, roster, near, np.array([not each.standby for each in roster]))
    kept = contest.competing
    errors = contest.blended_errors(kept)
    for member in sorted(np.flatnonzero(kept), key=lambda each: -roster[each].cost):
        others = kept & (np.arange(len(roster)) != member)
        if roster[member].anchor or roster[member].always or not others.any():
            continue
        moved = contest.blended_errors(others) - errors
        if contest.weights @ moved**2 < SPARED * (contest.weights @ errors**2):
            kept = others
    return [replace(each, standby=not keep) for each, keep in zip(roster, kept, strict=True)]
