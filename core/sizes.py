"""The rules that choose a strategy by the size of the table. `limits.py` has what is refused."""

from __future__ import annotations

from .recipes import Recipe

# One kriging system costs the cube of its rows. In space near samples screen far ones, so patches
# lose little; in covariates every sample can help, so one system is kept for longer.
ONE_SYSTEM, ONE_SYSTEM_WITH_COVARIATES = 600, 2500
PATCH, TIMED_PATCH, COVARIATE_PATCH = 96, 96, 80
# Beyond this size, a patch's variance costs more than small patches' do, and gives no better CRPS.
EXACT_VARIANCE, VARIANCE_PATCH = 300, 40
POOLS, NETWORK_POOLS = 6, 4  # so that one site's readings cannot fill a patch, or a neighbourhood
WIDE_PATCHES = 1_200_000  # a patch's size times the rows, so that accuracy has no cliff
# Up to here local regression and a second scale help; beyond, they cost much and others catch up.
SMALL, REGRESSION_COLUMNS = 1000, 40
KERNEL_FOR_EACH_FOLD = 500  # with fewer rows, leaving out a third of them would show
HELD_OUT = 1500, 10_000  # enough rows to pin down a blend; more only cost time
CALIBRATED = 4000  # rows enough for the spread's dozen parameters
ASKED_IN_A_ROUND = 300  # more rows in the same few discs would only repeat each other
PILOT = 1200  # rows enough to rank three scales
REGRESSED = 100_000  # rows enough for any global regression
TINY_TABLE = 100  # with more rows, boosting does as well as a forest
BOOSTED = 40_000  # the shallow trees gain nothing from more
GPU_WORTHWHILE = 20_000  # with fewer rows or cells, moving them costs more than a GPU saves
ROWS_PER_THREAD = 10_000  # a second thread for one operation pays from here


def patch_size(rows: int, has_covariates: bool, timed: bool, wide: bool) -> int:
    """How many samples one kriging system holds."""
    if has_covariates and not timed:
        if rows <= ONE_SYSTEM_WITH_COVARIATES:
            return rows
        return max(COVARIATE_PATCH, WIDE_PATCHES // rows if wide else 0)
    return rows if rows <= ONE_SYSTEM else TIMED_PATCH if timed else PATCH


def pools(rows: int, has_covariates: bool, timed: bool) -> int:
    """How many rows stand for one site's readings in kriging; 0 where one system holds them all.
    Without covariates, two are enough to tell the noise from what the site keeps."""
    if patch_size(rows, has_covariates, timed, wide=False) == rows:
        return 0
    return POOLS if has_covariates else 2


def kernel_budget(recipe: Recipe, rows: int) -> int:
    """Kernel values for each step. Small patches need fewer than one large system does."""
    return recipe.kernel_budget // (1 if rows <= ONE_SYSTEM_WITH_COVARIATES else 3)


def network_steps(recipe: Recipe, rows: int, sites: int, runs: int) -> int:
    """They grow with the root of the rows, up to a million, or to a few dozen at each site. Beyond
    300 rows the runs share the work, as their parameters are averaged."""
    rows = min(rows, 30 * sites)
    shared = min(rows, max(rows / runs, 300), 1_000_000)
    return max(8, round(recipe.network_effort * shared**0.5))


def network_batch(recipe: Recipe, rows: int) -> int:
    """An eighth of the rows. A step on fewer than the least takes nearly as long."""
    return min(max(rows // 8, 144), recipe.batch)


def gap_rounds(rows: int) -> int:
    """A round of a large table holds many discs, and costs much; a small table's holds few."""
    return 18 if rows <= ONE_SYSTEM else 12 if rows <= 1200 else 6 if rows <= 200_000 else 3


def processes(rows: int) -> int:
    """The most that share a map. Each takes about 0.5 GB, and holds all the samples."""
    return 4 if rows <= 200_000 else 1


def held_out_sites(sites: int) -> float:
    return max(HELD_OUT[0], min(sites / 50, HELD_OUT[1]))
