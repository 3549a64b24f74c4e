"""Whole fields that vary together in space and agree with the samples.

A Gaussian field is drawn from the kriging member's kernel with random Fourier features. Kriging it
from its own values at the samples, and keeping the error, gives errors with the right correlation:
small near a sample, and unrelated across one. Each cell's error is then made exactly standard
normal and sent through that cell's own predictive quantiles, so each cell keeps its predicted
distribution.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy.special import gammaincinv, ndtr, ndtri
from torch import Tensor

from ..data.points import Points, Query, array
from ..ensemble.model import Model
from ..errors import InputError
from ..members.abilities import Correlating
from ..members.kernel import TERMS
from ..targets.distribution import row_keys, uniforms

WAVES = 512  # for each term of the kernel
# The nugget is measurement error plus variation between the samples, and they cannot tell the two
# apart. This share of it is taken as variation, correlated over about the samples' spacing.
FINE = 0.8


class Simulation:
    def __init__(self, model: Model, count: int, seed: int) -> None:
        if not (kriging := model.panel.able(Correlating)):
            raise InputError(
                "Simulation takes its spatial correlation from kriging, which this model lacks. "
                "Train with the blend switched on, or with the kriging preset."
            )
        self.model, self.kriging, self.count, self.seed = model, kriging, count, seed
        rng, one = np.random.default_rng(seed), model.panel.samples.points[:1]
        # Short waves are rare but make the texture, so more are drawn, each with less weight.
        even = (np.arange(WAVES) + 0.5) / WAVES
        self.weight = one.tensor(np.sqrt(2 * 3 * even**2 / WAVES))
        self.waves = {}
        for term, (position, _) in self._terms(one)[0].items():
            smoothness = TERMS[term].smoothness if term in TERMS else 0.5
            length = np.sqrt(2 * gammaincinv(smoothness, even**3))
            frequency = rng.standard_normal((position.shape[1], WAVES)) / length
            self.waves[term] = one.tensor(frequency), one.tensor(rng.uniform(0, 2 * np.pi, WAVES))
        self.slopes = one.tensor(rng.standard_normal((kriging.kernel.form.covariates, WAVES)))
        self.draws = one.tensor(rng.standard_normal((self._basis(one)[0].shape[1], count))).float()

    def _terms(self, points: Points) -> tuple[dict[str, tuple[Tensor, Tensor]], Tensor, Tensor]:
        """Each term's positions and amplitudes; the linear features; and the nugget."""
        kernel, features = self.kriging.kernel, self.kriging.features(points)
        nugget = features["noise"] + kernel.log["site"].exp()
        terms = {
            term: (kernel.position(term, features), kernel.amplitude(term, features))
            for term in kernel.terms
        }
        terms["fine"] = points.place / kernel.form.spacing, (FINE * nugget).sqrt()
        return terms, features["linear"], nugget[:, 0]

    def _basis(self, points: Points) -> tuple[Tensor, Tensor]:
        """Functions whose products sum to the kernel, and the variance that is left as noise."""
        terms, linear, nugget = self._terms(points)
        parts = [linear]
        for term, (frequency, phase) in self.waves.items():
            position, amplitude = terms[term]
            wave = torch.cos(position @ frequency + phase) * self.weight
            parts.append(wave * (amplitude @ self.slopes if term == "varying" else amplitude))
        return torch.cat(parts, 1).float(), (1 - FINE) * nugget.float()

    @torch.no_grad()
    def __call__(self, query: Query) -> np.ndarray:
        """(places, realisations). A place's values do not depend on which others are asked for."""
        points, predicted = query.points, self.model.distribution(query)
        weights = self.kriging.weights(points)
        used = np.unique(weights.indices)
        dense = points.tensor(weights[:, used].toarray()).float()
        (basis, noise), (known_basis, known_noise) = (
            self._basis(points),
            self._basis(self.model.panel.samples.points[used.astype(np.int64)]),
        )

        def white(keys: np.ndarray, seed: int) -> Tensor:
            return points.tensor(ndtri(uniforms(keys, self.count, seed))).float()

        unexplained, carried = basis - dense @ known_basis, dense * known_noise.sqrt()
        error = unexplained @ self.draws + noise.sqrt()[:, None] * white(predicted.keys, self.seed)
        error -= carried @ white(row_keys(np.column_stack(divmod(used, 2**16))), self.seed + 1)
        sd = (unexplained.square().sum(1) + carried.square().sum(1) + noise).sqrt()
        return predicted.at_levels(
            ndtr(array(error / sd[:, None]).astype(float)).clip(1e-6, 1 - 1e-6)
        )
