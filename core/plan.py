"""What is settled before any member trains: the encoding, the target's scale and the folds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .data.encoding import Encoded, Encoding
from .data.folds import held_out_sets
from .data.gaps import GapFiller
from .data.neighbours import Search
from .data.scales import Bounds, Scale
from .data.table import Context, Table
from .devices import choose_device
from .errors import InputError
from .members.base import Samples
from .members.kernel import KernelForm
from .members.pilot import candidate_scales, rank_scales, time_pace
from .presets import EFFORTS, Effort
from .progress import Progress
from .settings import Settings

FEWEST_SITES = 6


@dataclass
class Plan:
    settings: Settings
    encoding: Encoding
    known: Encoded
    samples: Samples
    form: KernelForm
    reach: float
    scales: list[Scale]  # best first
    bounds: Bounds
    held: list[np.ndarray]  # a mask for each fold

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.settings.preset]

    @property
    def paired(self) -> list[np.ndarray]:
        """The folds two at a time: a costly member is trained once for each pair."""
        if len(self.held) <= 2:
            return self.held
        return [np.any(self.held[start : start + 2], 0) for start in range(0, len(self.held), 2)]

    def without(self, mask: np.ndarray) -> Samples:
        return self.samples[np.flatnonzero(~mask)]


def make_plan(
    table: Table,
    y: np.ndarray,
    context: Context,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> Plan:
    device, encoding = (
        choose_device(settings.device, len(y)),
        Encoding.learn(table, y, context, progress),
    )
    known = encoding.encode(table, progress, training=True)
    if (sites := known.site.max() + 1) < FEWEST_SITES:
        raise InputError(f"The rows lie at only {sites} locations; training needs {FEWEST_SITES}.")
    known.x, _ = GapFiller(known.place, known.site, known.x).fill(known.place, known.site, known.x)
    known.order = np.nan_to_num(known.order)

    def survey() -> tuple[Samples, KernelForm, float]:
        points, (spacing, reach) = encoding.points(known, device), _spacing(known)
        sizes = known.x.shape[1], known.codes.shape[1], known.place.shape[1] - encoding.timed
        form = KernelForm(*sizes, encoding.timed, spacing, settings.is_classic)
        return Samples(points, points.tensor(y), encoding.timed), form, reach

    samples, form, reach = survey()
    scales, pilot = candidate_scales(y, settings), progress.part(0, 1, "Choosing the scale")
    if encoding.timed:
        pace = time_pace(samples, scales[len(scales) // 2], form, rng, pilot)
        encoding.extras["time"][1] /= pace
        known.place[:, -1] *= pace
        samples, form, reach = survey()
    scales = rank_scales(samples, scales, form, EFFORTS[settings.preset].pilot_steps, rng, pilot)
    bounds = Bounds(0.0) if settings.distribution == "counts" else Bounds.learn(y)
    held = held_out_sets(known.site, rng)
    return Plan(settings, encoding, known, samples, form, reach, scales, bounds, held)


def _spacing(known: Encoded) -> tuple[float, float]:
    """The typical distance to the nearest other site, and a distance that few rows exceed."""
    rows = slice(None, None, -(-len(known.site) // 5000))
    distance = Search(known.place, known.site).nearest(known.place[rows], 1, known.site[rows])[0]
    return float(np.median(distance)) + 1e-9, 1.1 * float(np.quantile(distance, 0.98)) + 1e-9
