"""Fills empty covariate cells, and says how uncertain the filling is.

A gap is kriged from the samples around it, then corrected by the row's other covariates, taking
the kriging errors of all covariates as jointly Gaussian.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import torch

from ..numerics.chunks import evenly, pieces_needed
from ..numerics.distances import support_at
from ..numerics.neighbours import Search
from ..numerics.solve import System

NEIGHBOURS = 16
CHUNK = 4096
TUNED_ON = 1500  # rows, enough to choose among six kernels and to estimate the errors' covariance


class GapFiller:
    def __init__(self, place: np.ndarray, site: np.ndarray, x: np.ndarray) -> None:
        self.place, self.site, self.x = place, site, x

    def fill(
        self, place: np.ndarray, site: np.ndarray, x: np.ndarray, effects: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Filled covariates, and the variance that the gaps add to `x @ effects`."""
        variance, gaps = np.zeros(len(x)), np.isnan(x).sum(1)
        if not gaps.any():
            return x, variance
        filled, (kernel, precision) = x.copy(), self._errors
        for count in np.unique(gaps[gaps > 0]):
            alike = np.flatnonzero(gaps == count)
            size = max(64, min(CHUNK, 2**22 // (count * x.shape[1])))
            for rows in np.array_split(alike, pieces_needed(len(alike), size)):
                local, relative = self._krige(place[rows], site[rows], *kernel)
                missing = np.nonzero(np.isnan(x[rows]))[1].reshape(-1, count)
                block = precision[missing[:, :, None], missing[:, None, :]]
                pull = np.take_along_axis(np.nan_to_num(x[rows] - local) @ precision, missing, 1)
                effect = np.zeros_like(pull) if effects is None else effects[missing]
                solved = np.linalg.solve(block, np.stack([pull, effect], -1))
                guess = np.take_along_axis(local, missing, 1) - solved[..., 0]
                low, high = self._range
                filled[rows[:, None], missing] = np.clip(guess, low[missing], high[missing])
                variance[rows] = relative * (effect * solved[..., 1]).sum(1)
        return filled, variance

    @cached_property
    def _search(self) -> Search:
        return Search(self.place, self.site, per_position=2)

    @cached_property
    def _spacing(self) -> float:
        rows = evenly(len(self.x), TUNED_ON)
        fourth = self._search.nearest(self.place[rows], 4, self.site[rows])[0][:, -1]
        return float(np.quantile(fourth, 0.75)) + 1e-9

    @cached_property
    def _mean(self) -> np.ndarray:
        return np.nanmean(self.x, 0)

    @cached_property
    def _range(self) -> tuple[np.ndarray, np.ndarray]:
        return np.nanmin(self.x, 0), np.nanmax(self.x, 0)

    @cached_property
    def _errors(self) -> tuple[tuple[float, float], np.ndarray]:
        """The (range, nugget) with the least leave-one-out error, and the errors' precision."""
        rows = np.unique(np.linspace(0, len(self.x) - 1, TUNED_ON).astype(int))
        place, site, x = self.place[rows], self.site[rows], self.x[rows]

        def errors(kernel: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
            local, relative = self._krige(place, site, *kernel)
            return np.nan_to_num(x - local), relative

        kernels = [
            (reach * self._spacing, nugget) for reach in (2, 8) for nugget in (0.1, 0.4, 0.9)
        ]
        best = min(kernels, key=lambda kernel: np.square(errors(kernel)[0]).sum())
        error, relative = errors(best)
        error /= np.sqrt(relative[:, None] * np.maximum((~np.isnan(x)).sum(0), 1))
        covariance = error.T @ error
        unseen = np.isnan(x).sum(0) > len(x) - 5
        return best, np.linalg.inv(
            covariance + np.diag(0.02 * covariance.diagonal() + 1e-4 + unseen)
        )

    def _krige(
        self, place: np.ndarray, site: np.ndarray, reach: float, nugget: float
    ) -> tuple[np.ndarray, np.ndarray]:
        index, taper, _ = self._search.tapered(place, NEIGHBOURS, site)
        offset = torch.as_tensor(self.place[index] - place[:, None])
        between = (1 - nugget) * torch.exp(-torch.cdist(offset, offset) / reach)
        cross = (1 - nugget) * torch.exp(-offset.norm(dim=-1)[:, None] / reach)
        system = System(between, torch.as_tensor(taper / nugget).sqrt())
        weights = system.weights(cross)[:, 0].numpy()
        explained = (weights * cross[:, 0].numpy()).sum(1)
        # Far out, the neighbours are a chance few from the edge, and would draw rays on the map.
        fade = support_at(offset[:, 0].norm(dim=-1) / 2, self._spacing).numpy()
        local = np.einsum("qk,qkp->qp", weights, np.nan_to_num(self.x[index] - self._mean))
        return self._mean + fade[:, None] * local, 1 - fade * (2 - fade) * explained
