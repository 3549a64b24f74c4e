"""Multiscale GWR's equations: each term is a GWR of what the other terms leave.

    coefficient(j, q) = Σ kernel(j, q, i) w(i) x(i, j) partial(j, i) / Σ kernel w x²
    partial(j, i)     = z(i) - Σ over the other terms l of coefficient(l, i) x(i, l)

Coefficients are departures from the global regression's. With a link, z and w are the working
response and weights of Newton's method.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, gmres

from ..numerics.chunks import chunks
from .bandwidths import best_bandwidth
from .families import LONGEST_STEP, NEWTON_STEPS, Family
from .smoothers import Smoothers

MOST_SWEEPS, STEADY_SWEEPS = 20, 3  # the search ends when so many have changed no bandwidth
TOLERANCE = 1e-6  # of the equations, as a share of their first sweep
KRYLOV, RESTARTS = 30, 8  # collinear covariates need about a hundred sweeps; others, a dozen
UNKNOWNS = 1_000_000  # solved for at a time; each Krylov vector holds as many


@dataclass
class Problem:
    family: Family
    smoothers: Smoothers
    design: np.ndarray  # (terms, samples)
    y: np.ndarray
    precision: np.ndarray  # 0 for a row that is held out
    offset: np.ndarray  # the global fit

    def working(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The response, less the global fit, and the weights."""
        local = (coefficients * self.design).sum(0)
        mean = self.family.mean(torch.from_numpy(self.offset + local))
        variance = self.family.variance(mean).numpy()
        return local + (self.y - mean.numpy()) / variance, self.precision * variance

    def _stepped(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        longest = np.abs(((new - old) * self.design).sum(0)).max()
        cautious = self.family.link and longest > LONGEST_STEP
        return old + (new - old) * LONGEST_STEP / longest if cautious else new

    def _smoothed(
        self, bandwidth: float, sums: np.ndarray, scored: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """From each sample's (w x partial, w x²): one term's coefficients, and their divisors."""
        cells = self.smoothers.cells(bandwidth).summing @ sums
        above, below = (self.smoothers.among(bandwidth, scored) @ cells).T
        return above / (below + self.family.penalty), below + self.family.penalty

    def _best(self, x: np.ndarray, partial: np.ndarray, weight: np.ndarray) -> float:
        smoothers, sums = self.smoothers, np.column_stack([weight * x * partial, weight * x * x])
        rows = smoothers.scored
        counted = weight[rows] if self.family.link else weight[rows] > 0
        count, scaled = int(np.count_nonzero(weight)), len(x) / len(rows)

        def aicc(bandwidth: float) -> float:
            coefficient, divisor = self._smoothed(smoothers.rounded(bandwidth), sums, scored=True)
            misfit = counted @ (partial[rows] - coefficient * x[rows]) ** 2
            trace = (sums[rows, 1] / divisor).sum()
            return self.family.aicc(misfit * scaled, trace * scaled, count)

        tree, narrow = smoothers.tree, not self.family.link
        return smoothers.rounded(best_bandwidth(aicc, tree, smoothers.adaptive, 1, tree.n, narrow))

    def bandwidths(
        self, done: Callable[[float], None], start: np.ndarray | float = 0.0
    ) -> list[float]:
        """Each term's in turn, by the AICc of its own GWR, until they settle."""
        coefficients, chosen, steady = start + np.zeros_like(self.design), list[float](), 0
        for sweep in range(MOST_SWEEPS):
            (z, weight), before, chosen = self.working(coefficients), chosen, []
            new = coefficients.copy()
            error = z - (new * self.design).sum(0)
            for term, x in enumerate(self.design):
                partial = error + new[term] * x
                chosen.append(self._best(x, partial, weight))
                sums = np.column_stack([weight * x * partial, weight * x * x])
                new[term] = self._smoothed(chosen[-1], sums)[0]
                error = partial - new[term] * x
                done((sweep + (term + 1) / len(new)) / MOST_SWEEPS)
            coefficients = self._stepped(coefficients, new)
            steady = steady + 1 if chosen == before else 0
            if steady == STEADY_SWEEPS:
                break
        return chosen

    def solve(self, bandwidths: Sequence[float], z: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The coefficients (terms, samples, columns) for each column of z. Plain sweeps crawl where
        covariates go together, so GMRES combines them."""
        terms = []
        for x, bandwidth in zip(self.design, bandwidths, strict=True):
            summing, kernel = (
                self.smoothers.cells(bandwidth).summing,
                self.smoothers.among(bandwidth),
            )
            divisor = kernel @ (summing @ (weight * x * x)) + self.family.penalty
            terms.append((x[:, None], (summing * (weight * x)).tocsr(), kernel, divisor[:, None]))

        def sweep(flat: np.ndarray, response: np.ndarray | float) -> np.ndarray:
            values = flat.reshape(*self.design.shape, -1).astype(float)
            error = response - np.einsum("tsc,ts->sc", values, self.design)
            for term, (x, summing, kernel, divisor) in enumerate(terms):
                error += values[term] * x
                values[term] = kernel @ (summing @ error) / divisor
                error -= values[term] * x
            return values.ravel()

        def solved(response: np.ndarray) -> np.ndarray:
            size = self.design.size * response.shape[1]
            system = LinearOperator((size, size), lambda flat: flat - sweep(flat, 0.0), dtype=float)
            limits = {"rtol": TOLERANCE if z.shape[1] == 1 else TOLERANCE**0.5 / 10}
            first = sweep(np.zeros(size), response)
            flat = gmres(system, first, restart=KRYLOV, maxiter=RESTARTS, **limits)[0]
            return flat.reshape(*self.design.shape, -1)

        parts = chunks(z.shape[1], UNKNOWNS // self.design.size)
        return np.concatenate([solved(z[:, some]) for some in parts], -1)

    def fitted(self, bandwidths: Sequence[float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients (terms, samples), and the response and weights behind them."""
        coefficients = np.zeros_like(self.design)
        for _ in range(NEWTON_STEPS if self.family.link else 1):
            z, weight = self.working(coefficients)
            new = self.solve(bandwidths, z[:, None], weight)[..., 0]
            if np.abs(new - coefficients).max() < TOLERANCE**0.5:
                break
            coefficients = self._stepped(coefficients, new)
        return new, z, weight
