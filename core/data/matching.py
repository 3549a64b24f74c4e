"""Folds whose rows lie as far from the other folds' as a map's cells lie from the samples.

The idea is that of k-fold nearest neighbour distance matching (Linnenbrink and others, 2024).
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from ..numerics.chunks import evenly
from .folds import deal

CLUSTERED = 5000  # sites; more show the same clusters
MOST_CLUSTERS, TRIES = 500, 16


def matching_folds(
    place: np.ndarray, site: np.ndarray, cells: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold: sites, or clusters of them of the best size, are dealt out whole."""
    from scipy.stats import wasserstein_distance  # both are slow to import
    from sklearn.cluster import KMeans

    _, first, site = np.unique(site, return_index=True, return_inverse=True)
    sites = place[first]
    wanted, some = KDTree(sites).query(cells)[0], evenly(len(sites), CLUSTERED)

    def mismatch(fold: np.ndarray) -> float:
        found = [
            KDTree(sites[fold != each], balanced_tree=False).query(sites[some][fold[some] == each])[
                0
            ]
            for each in np.unique(fold)
        ]
        return float(wasserstein_distance(np.concatenate(found), wanted))

    groups, most = [np.arange(len(sites))], min(len(some) // 2, MOST_CLUSTERS)
    for clusters in np.unique(np.geomspace(count, most, TRIES).astype(int)) if most > count else ():
        means = KMeans(clusters, init="random", n_init=1, max_iter=20, random_state=0)
        groups.append(means.fit(sites[some]).predict(sites))
    return min((deal(group, count, rng) for group in groups), key=mismatch)[site]
