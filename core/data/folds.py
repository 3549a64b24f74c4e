"""Ways to divide rows into folds. Rows at one location always stay together."""

from __future__ import annotations

import numpy as np

from ..sizes import held_out_sites

FOLDS = 6  # an even number, so that a costly learner can take them in pairs


def deal(group: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold: the groups, in random order, are dealt out in turn."""
    _, position = np.unique(group, return_inverse=True)
    return rng.permutation(position.max() + 1)[position] % count


def held_out_sets(site: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Masks of the rows that each training run leaves out.

    A small table is held out whole, a part at a time. A large one needs only a slice.
    """
    sites = site.max() + 1
    wanted = held_out_sites(sites)
    count = min(sites, max(FOLDS, int(sites / wanted)))
    runs = max(1, min(FOLDS, round(wanted * count / sites)))
    fold = deal(site, count, rng)
    return [fold == each for each in range(min(runs, count))]
