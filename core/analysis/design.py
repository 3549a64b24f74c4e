"""Chooses the measurements that explain most of a weighted sum of variances.

    explained(S) = trace(R[S, S]^-1 G[S, S])

R is the correlation between the candidates' errors. G = C' diag(weight) C, where C is their
correlation with the errors over the map. No measured value enters, so it can be known beforehand.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..progress import SILENT, Progress

SWAPS = 3  # for each place chosen; later ones gain next to nothing
SWAP_WORK = 1_000_000  # swaps times the squared count, so that long lists take seconds too
LEAST_LEFT = 1e-9  # of a candidate's variance, against rounding
LEAST_GAIN = 1e-5  # of what the chosen explain, for a swap to be worth another round


@dataclass
class Design:
    correlation: np.ndarray
    shared: np.ndarray

    def best(self, count: int, progress: Progress = SILENT) -> np.ndarray:
        """The best set that swaps can find, in the order in which its members add most."""
        chosen = self._one_by_one(count, progress.part(0, 0.5))
        swaps = min(SWAPS * count, SWAP_WORK // count**2)
        for swap in range(swaps):
            if not self._swap(chosen):
                break
            progress.done(0.5 + swap / swaps / 2)
        own = np.ix_(chosen, chosen)
        return chosen[Design(self.correlation[own], self.shared[own])._one_by_one(count, SILENT)]

    def _one_by_one(self, count: int, progress: Progress) -> np.ndarray:
        """With each choice R loses u u', and G loses u h' + h u'. Only their diagonals are kept."""
        variance, worth = np.ones(len(self.shared)), self.shared.diagonal().copy()
        chosen, (u, h) = np.zeros(count, dtype=int), np.zeros((2, count, len(worth)))
        for step in range(count):
            gain = worth / variance
            gain[chosen[:step]] = -np.inf
            chosen[step] = new = gain.argmax()
            sd = np.sqrt(variance[new])
            shared = self.shared[new] - u[:, new] @ h - h[:, new] @ u
            u[step] = (self.correlation[new] - u[:, new] @ u) / sd
            h[step] = shared / sd - u[step] * gain[new] / 2
            variance = (variance - u[step] ** 2).clip(LEAST_LEFT)
            worth -= 2 * u[step] * h[step]
            progress.done((step + 1) / count)
        return chosen

    def _swap(self, chosen: np.ndarray) -> bool:
        """Makes the best of all the exchanges of a chosen place for another, if it gains."""
        correlation, shared = self.correlation[chosen], self.shared[chosen]
        inverse = np.linalg.inv(correlation[:, chosen])
        weights = inverse @ correlation  # each candidate's, for kriging from the chosen
        rest = shared - shared[:, chosen] @ weights
        variance = (1 - (weights * correlation).sum(0)).clip(LEAST_LEFT)
        worth = self.shared.diagonal() - (weights * (shared + rest)).sum(0)
        # From here on there is a row for each chosen place, as if it were left out.
        precision, explained = inverse.diagonal()[:, None], inverse @ shared[:, chosen]
        lost, freed = (explained * inverse).sum(1, keepdims=True) / precision, weights / precision
        worth = worth + freed * (2 * inverse @ rest + weights * lost)
        gain = worth / (variance + freed * weights) - lost
        gain[:, chosen] = -np.inf
        old, new = np.unravel_index(gain.argmax(), gain.shape)
        if gains := bool(gain[old, new] > LEAST_GAIN * explained.trace()):
            chosen[old] = new
        return gains
