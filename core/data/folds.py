"""Ways to divide rows into folds. Rows at one location always stay together."""

from __future__ import annotations

import numpy as np

from ..sizes import held_out_sites

FOLDS = 6  # an even number, so that a costly learner can take them in pairs


def deal(
    group: np.ndarray, count: int, rng: np.random.Generator, classes: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold: the groups, in random order, are dealt out in turn. With `classes`, one
    class at a time, where a group counts as the rarest that it holds."""
    _, position = np.unique(group, return_inverse=True)
    turn = rng.permutation(position.max() + 1)
    if classes is not None:
        _, own, rows = np.unique(classes, return_inverse=True, return_counts=True)
        rarest = np.full(len(turn), len(rows))
        np.minimum.at(rarest, position, rows.argsort(kind="stable").argsort()[own])
        turn = np.lexsort((turn, rarest)).argsort()
    return turn[position] % count


def held_out_sets(
    site: np.ndarray, rng: np.random.Generator, classes: np.ndarray | None = None
) -> list[np.ndarray]:
    """Masks of the rows that each training run leaves out.

    A small table is held out whole, a part at a time. A large one needs only a slice.
    """
    sites = site.max() + 1
    wanted = held_out_sites(sites)
    count = min(sites, max(FOLDS, int(sites / wanted)))
    runs = max(1, min(FOLDS, round(wanted * count / sites)))
    fold = deal(site, count, rng, classes)
    return [fold == each for each in range(min(runs, count))]
