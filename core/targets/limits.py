"""The values that a target cannot pass: those that the user gives, or that its values press on."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from ..data.points import Samples, array
from ..data.suspects import JUDGED, rough_predictions
from ..errors import InputError
from ..numerics import TINY
from ..numerics.chunks import evenly
from ..progress import Progress
from ..settings import Settings
from .scales import Bounds, Scale

# Natural limits, each with the rows that would be expected beyond it, were it none, before it is
# believed. Most quantities that were never seen below zero cannot be; a share's top is rarer.
FLOORS, CAPS = {0.0: 1, -1.0: 3}, {0.0: 1, 1.0: 3, 100.0: 3, 1000.0: 3}
SKEWED, CLOSE = 0.4, 2  # values that lean away from zero so, within this many spreads, press on it
BEYOND_CHANCE = 2  # standard errors


def _piles(y: np.ndarray) -> tuple[bool, bool]:
    """A floor or a cap piles rows up, whereas a rounded tail thins out towards its end."""
    counts = np.unique(y, return_counts=True)[1]
    common = counts >= max(5, 0.01 * len(y))
    if len(counts) == 2:
        return True, True
    piled = common & (counts > 3 * np.median(counts))
    return (
        bool(piled[0] and counts[0] > 2 * counts[1:4].max()),
        bool(piled[-1] and counts[-1] > 2 * counts[-4:-1].max()),
    )


def _errors_grow(predicted: np.ndarray, errors: np.ndarray) -> bool:
    """With the level, as those of an amount do, and those of a temperature do not."""
    ranks = np.argsort(np.argsort([predicted, np.abs(errors)]))
    return bool(np.asarray(np.corrcoef(ranks))[0, 1] * np.sqrt(len(errors)) > BEYOND_CHANCE)


def _floor(
    y: np.ndarray, predicted: np.ndarray, errors: np.ndarray, limits: dict[float, int]
) -> float:
    skew, sd = np.mean(((y - y.mean()) / y.std()) ** 3), errors.std() + TINY
    # A skewed covariate, such as the stations' heights, can skew the values with no floor near.
    spread = y.std() if _errors_grow(predicted, errors) else sd
    for limit, needed in limits.items():
        leans = limit == 0 and skew > SKEWED and y.min() < CLOSE * spread
        if y.min() >= limit and (leans or ndtr((limit - predicted) / sd).sum() > needed):
            return limit
    return -np.inf


def _rough_fit(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Predictions for some rows, and their errors."""
    y, points, rows = array(samples.y), samples.points, evenly(len(samples), JUDGED)
    predicted = rough_predictions(y, array(points.place), array(points.x), np.arange(len(y)), rows)
    return predicted, y[rows] - predicted


def is_amount(samples: Samples) -> bool:
    """Whether values that are never negative may be put on a curved scale, which ends at zero."""
    y, fit = array(samples.y), _rough_fit(samples)
    return _piles(y)[0] or _errors_grow(*fit) or _floor(y, *fit, FLOORS) == 0


def learn_bounds(samples: Samples, scale: Scale, settings: Settings, progress: Progress) -> Bounds:
    y, (predicted, errors) = array(samples.y), _rough_fit(samples)
    on_floor, on_cap = _piles(y)
    low = y.min() if on_floor else 0.0 if scale.power != 1 else _floor(y, predicted, errors, FLOORS)
    caps = {-cap: needed for cap, needed in CAPS.items() if cap == 0 or y.min() >= -cap}
    high = y.max() if on_cap else 0.0 - _floor(-y, -predicted, errors, caps)
    ends = []
    for inferred, given, name in (
        (low, settings.minimum, "MINIMUM"),
        (high, settings.maximum, "MAXIMUM"),
    ):
        if given is None and np.isfinite(inferred):
            progress.note(
                f"The target presses against {inferred:g}, so no prediction passes it. Set {name} "
                "if it can."
            )
        ends.append(float(inferred if given is None else given))
    if (outside := (y < ends[0]) | (y > ends[1])).any():
        raise InputError(
            f"The target holds {y[outside][0]:g}, outside the limits given ({ends[0]:g} to "
            f"{ends[1]:g}). Correct the value or the limits."
        )
    return Bounds(*ends)
