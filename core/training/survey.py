"""Stage 1: which rows can be trained on, in an order of their own, and how their cells are read."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .. import limits
from ..data import columns, lab
from ..data.covariates import Coding, is_quantity, without_bands
from ..data.encoding import numeric_extras
from ..data.space import Space
from ..data.spectra import Spectrum
from ..data.strays import strays
from ..data.suspects import Screen
from ..data.table import Context, Table
from ..data.target_cells import kind_for
from ..errors import InputError
from ..kinds import KINDS, Kind
from ..members import has_learner
from ..progress import Progress
from ..settings import Settings
from ..targets import target_class
from ..targets.classes import positions

SURPRISING = 5  # standard deviations of a reading's own error
MOST_NAMED = 10  # rows in one message


@dataclass(frozen=True)
class Survey:
    rows: np.ndarray  # the usable rows' positions in the table that was given
    table: Table  # of those rows
    observed: np.ndarray  # their target, as numbers
    coding: Coding
    suspect: np.ndarray  # for each row that was given: whether it holds a suspect value
    kind_name: str  # a key of `KINDS`
    labels: list[str]  # the target's classes, if it has any
    side: np.ndarray  # 0 for a measured value; see `lab.py`
    inferred: tuple[np.ndarray, np.ndarray] | None = None  # means and variances; see `censoring.py`

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def classes(self) -> np.ndarray | None:
        """What the folds must spread evenly."""
        return self.observed if self.labels else None

    @property
    def exposure(self) -> np.ndarray:
        return self.table.extras.get("exposure", np.ones(len(self.rows)))

    @property
    def y(self) -> np.ndarray:
        """What the members learn: the target for each unit of exposure."""
        return self.observed / self.exposure


def usable_rows(
    table: Table, target: np.ndarray, context: Context, settings: Settings, progress: Progress
) -> Survey:
    kind_name = kind_for(target, settings.distribution, settings.recipe)
    name, kind = context.target, target_class(kind_name)
    side = np.zeros(len(target), dtype=np.int8)
    if kind.is_quantity:
        target, side = lab.without_signs(target)
    _check_learners(KINDS[kind_name], settings)
    limits.check(len(table), limits.ROWS, "rows", "Train on a sample of them.")
    limits.check(len(table.columns), limits.COVARIATES, "covariates", "Choose fewer.")
    _check_roles(table, context, settings)
    y, table = kind.read(name, target, table), numeric_extras(table, context.extra_names)
    if (side.any() or "error" in table.extras) and not kind.is_measured:
        raise InputError(
            f"Censored values and an error field go with a measured number, but '{name}' is read "
            f"as {KINDS[kind_name].label.lower()}."
        )
    if "error" in table.extras:
        field = context.extra_names.get("error", "error")
        table.extras["error"] = lab.checked_errors(field, table.extras["error"], progress)
    table = replace(table, ids=np.arange(len(y)) if table.ids is None else table.ids)
    rows = _complete_rows(table, y, context, progress)
    if labels := context.labels or kind.labels_in(target[rows]):
        y = positions(target, labels)
    rows, place = _in_own_order(table, y, rows, context, settings.seed)
    numbers = [
        n for n, cells in table.columns.items() if is_quantity(n, cells, context.categorical)
    ]
    spectrum = Spectrum.find(table.take(rows), numbers * settings.reduce_spectra, progress)
    singles = without_bands(table, spectrum)
    limits.check(
        len(singles.columns), limits.UNREDUCED, "covariates outside a spectrum", "Choose fewer."
    )
    # A class cannot be implausible, however rare it is.
    judged = y[rows] if kind.is_quantity else np.zeros(len(rows))
    found = _suspects(singles.take(rows), judged, side[rows], place, context, settings, progress)
    suspect = np.zeros(len(y), dtype=bool)
    suspect[rows] = np.any([each for each, _ in found.values()], 0)
    values = {} if settings.keep_suspects else {key: each for key, (_, each) in found.items()}
    rows = rows[~found[name][0]] if values else rows
    table, y = table.take(rows), y[rows]
    if side[rows].any():
        lab.check_censored(name, side[rows], progress)
    kind.check(name, y)
    if np.ptp(y / table.extras.get("exposure", 1)) == 0:
        raise InputError(f"'{name}' is in proportion to the exposure, so its rate is constant.")
    if (far := strays(table.coords, context.geographic)).any():
        progress.note(
            f"{_named(table, far)} far from all the others. Such rows are used, but the default "
            "map leaves their area out. If one is misplaced, correct or remove it."
        )
    coding = Coding.learn(table, y, context.categorical, values, spectrum, progress)
    return Survey(rows, table, y, coding, suspect, kind_name, labels, side[rows])


def _named(table: Table, chosen: np.ndarray, verbs: str = "lies lie") -> str:
    ids = np.sort(np.asarray(table.ids)[chosen]).tolist()
    more = f" and {len(ids) - MOST_NAMED:,} more" if len(ids) > MOST_NAMED else ""
    listed, several = ", ".join(map(str, ids[:MOST_NAMED])), len(ids) > 1
    return f"Feature{'s' * several} {listed}{more} {verbs.split()[several]}"


def _complete_rows(table: Table, y: np.ndarray, context: Context, progress: Progress) -> np.ndarray:
    causes = {
        "no geometry": ~np.isfinite(table.coords).all(1),
        f"an empty or infinite '{context.target}'": np.isnan(y),
    }
    for role, values in table.extras.items():
        field = context.extra_names.get(role, role)
        if role == "exposure":
            causes[f"an empty, zero or negative '{field}'"] = ~(values > 0)
        else:
            causes[f"an empty '{field}'"] = np.isnan(values)
    usable, reasons = np.ones(len(y), dtype=bool), []
    for cause, affected in causes.items():
        if count := int((affected & usable).sum()):
            reasons.append(
                f"{count:,} {'row is' if count == 1 else 'rows are'} left out for {cause}."
            )
            progress.note(reasons[-1])
        usable &= ~affected
    if usable.sum() < limits.FEWEST_ROWS:
        raise InputError(
            f"Only {usable.sum()} rows are usable, and training needs {limits.FEWEST_ROWS}. "
            f"{' '.join(reasons)}".strip()
        )
    return np.flatnonzero(usable)


def _in_own_order(
    table: Table, y: np.ndarray, rows: np.ndarray, context: Context, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows sorted by what they hold and then shuffled, so that the order they came in, their
    CRS and the preset decide nothing. Also their places."""
    geographic = context.geographic or table.lon_lat is not None
    coords = (table.coords if table.lon_lat is None else table.lon_lat)[rows]
    place = Space.learn(coords, Context(geographic=geographic)).place(coords)
    along = place @ np.sqrt([2, 3, 5][: place.shape[1]])  # no two cells of a grid tie along this
    keys = [y[rows], *(table.extras[role][rows] for role in sorted(table.extras)), along]
    if len(np.unique(along)) < len(rows):
        cells = (table.columns[name][rows] for name in sorted(table.columns))
        keys = [*(np.unique(each, return_inverse=True)[1] for each in cells), *keys]
    order = np.lexsort(keys)[np.random.default_rng(seed).permutation(len(rows))]
    return rows[order], place[order]


def _suspects(
    table: Table,
    y: np.ndarray,
    side: np.ndarray,
    place: np.ndarray,
    context: Context,
    settings: Settings,
    progress: Progress,
) -> dict[str, tuple[np.ndarray, list[float]]]:
    """For the target and each quantity: which rows are suspect, and the values in them."""
    numbers = {
        name: columns.with_dates(columns.as_numbers(name, cells))
        for name, cells in sorted(table.columns.items())
        if is_quantity(name, cells, context.categorical)
    }
    classes = [cells for name, cells in table.columns.items() if name not in numbers]
    rate, found = y / table.extras.get("exposure", 1), {}
    screen = Screen(numbers | {context.target: rate}, classes, place)
    for name, values in (numbers | {context.target: y}).items():
        is_target = name == context.target
        suspect = screen.suspects(name, list(numbers) if is_target else [])
        if is_target:  # a limit is no reading, and a reading may be as far out as its error says
            within_error = np.abs(y - np.median(y)) < SURPRISING * table.extras.get("error", 0)
            suspect &= (side == 0) & ~within_error
        if is_target and "exposure" in table.extras:
            # One event among a few people is a high rate, and no mistake.
            suspect &= np.abs(y) > np.median(np.abs(y))
        if is_target and settings.minimum is not None and settings.maximum is not None:
            suspect &= (y < settings.minimum) | (y > settings.maximum)
        found[name] = suspect, np.unique(values[suspect]).tolist()
        if suspect.any():
            fate = "Those rows are left out" if is_target else "Those cells count as empty"
            fate += ", unless you tick 'Keep suspect values' (KEEP_SUSPECTS)."
            progress.note(
                f"{_named(table, suspect, 'has have')} a value of '{name}' that the other rows "
                f"make implausible, such as {found[name][1][0]:g}. "
                f"{'It is kept, as asked.' if settings.keep_suspects else fate}"
            )
    return found


def _check_learners(kind: Kind, settings: Settings) -> None:
    if kind.learners and not all(has_learner(name, kind.learners) for name in settings.learners):
        raise InputError(
            f"The preset '{settings.recipe.label}' cannot take a target of {kind.label.lower()}. "
            "Choose another preset, or give one class as a field of 0 and 1."
        )


def _check_roles(table: Table, context: Context, settings: Settings) -> None:
    if context.target in table.columns:
        raise InputError(
            f"The target '{context.target}' is also among the covariates. Leave it out."
        )
    if settings.lstm and settings.lstm_order == "field" and "order" not in table.extras:
        raise InputError("The LSTM is set to scan by a field, but no order field is given.")
