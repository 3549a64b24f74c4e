"""From the members' estimates to one calibrated distribution.

The mean is the blend of the members' means. The spread is a weighted geometric mean of their
spreads, widened where they disagree and where covariates are missing. Its few parameters, and the
family's, are fitted on rows that the members never saw.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import softplus

from .data.scales import Bounds, Scale
from .distributions.base import Distribution
from .distributions.continuous import Continuous
from .distributions.family import Family, Forecast
from .members.priors import Prior, Priors
from .storage.codec import storable

MOST_ROWS = 4000


@dataclass
class Evidence:
    """What the members say about each row. The first four are (rows, members)."""

    means: Tensor
    sds: Tensor  # in the target's units, at the level of the blend's mean
    shares: Tensor
    asked: Tensor  # a member without a share in a row is not asked about it
    support: Tensor
    shape: Tensor | None
    gap: Tensor  # the variance that empty covariates add, on the blend's scale
    familiar_gap: Tensor  # the same, for gaps of a kind that training saw
    exposure: Tensor | None
    keys: np.ndarray

    @classmethod
    def joined(cls, parts: list[Evidence]) -> Evidence:
        def join(values: tuple[Any, ...]) -> Any:
            if values[0] is None:
                return None
            return (
                np.concatenate(values) if isinstance(values[0], np.ndarray) else torch.cat(values)
            )

        return cls(*map(join, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: np.ndarray) -> Evidence:
        return Evidence(*(None if each is None else each[rows] for each in vars(self).values()))  # type: ignore[arg-type]


def _bend(gap: Tensor, softness: Tensor) -> Tensor:
    """max(gap, 0), with the corner rounded."""
    return softness * softplus(gap / softness)


def within(mean: Tensor, bounds: Bounds, softness: Tensor) -> Tensor:
    """Keeps the mean strictly inside the bounds: a mean on a bound would have no spread."""

    def positive(gap: Tensor) -> Tensor:
        return _bend(gap, softness) + 0.02 * softness * (-gap / softness).sigmoid()

    if bounds.low > -np.inf:
        mean = bounds.low + positive(mean - bounds.low)
    if bounds.high < np.inf:
        mean = bounds.high - positive(bounds.high - mean)
    return mean.clamp(bounds.low, bounds.high)


@storable
@dataclass
class Calibration:
    family: Family
    scale: Scale
    bounds: Bounds
    style: str  # "blend"; "classic", which only rescales one member's spread; or "constant"
    shares: np.ndarray
    factors: np.ndarray  # put each member's spread right on its own
    fades: np.ndarray  # which members give way far from the samples
    fallback: int  # the member that takes over from them; -1 for none
    typical: float  # the target's mean
    observed: list[float]  # its least and greatest values
    extrapolates: bool  # there are covariates
    censored: bool  # many rows sit on a bound
    offsets: np.ndarray

    def priors(self) -> Priors:
        fixed = 1.0 if self.style == "blend" else 1e-9
        return Priors(
            spread=Prior(0, 0.5),
            level=Prior(0, 0.3 * fixed),
            stretch=Prior(0, 0.2 if self.censored else 1e-12),
            shift=Prior(0, 0.1 if self.censored else 1e-12),
            softness=Prior(0, 1.0 if self.censored else 1e-12),
            trust=Prior(0, 1.0, len(self.shares)),
            disagreement=Prior(-1.0, 1.0),
            familiar_gap=Prior(-0.5, 1.5),
            **self.family.priors(),
        )

    def local(self, shares: Tensor, support: Tensor, everyone: bool = False) -> Tensor:
        """Each row's shares: as support falls, the fading members' pass to the fallback."""
        shares = shares.expand(len(support), -1)
        if self.fallback < 0:
            return shares
        lost = shares * (1 - support[:, None]) * torch.tensor(self.fades | everyone)
        return (
            shares
            - lost
            + lost.sum(1, keepdim=True) * (torch.arange(len(self.fades)) == self.fallback)
        )

    @property
    def values(self) -> dict[str, Tensor]:
        return self.priors().values(torch.tensor(self.offsets))

    def mean(self, evidence: Evidence, values: dict[str, Tensor] | None = None) -> Tensor:
        blended, values = (evidence.shares * evidence.means).sum(1), values or self.values
        if self.censored:
            # Smoothers never quite reach a floor or a cap that many rows sit on.
            moved = values["stretch"] * (blended - self.typical) + values["shift"] * min(
                self.typical - self.observed[0], self.observed[1] - self.typical
            )
            blended = blended + evidence.support * moved
        sd = (evidence.shares * evidence.sds * torch.tensor(self.factors)).sum(1) + 1e-300
        if self.scale.name != "plain":
            # A curved scale makes the mean of an uncertain input higher than its plug-in value.
            centre, gap = self.scale.forward(blended), evidence.gap.sqrt()
            blended = blended + self.scale.expectation(centre, gap) - self.scale.inverse(centre)
        if self.style != "classic":
            # Covariates may lead the mean beyond the observed range; a spatial slope may not.
            low, high = self.observed
            settled = high - _bend(high - low - _bend(blended - low, sd / 20), sd / 20)
            blended = torch.lerp(settled, blended, evidence.support**4 * self.extrapolates)
        softness = sd * (0.05 if self.style == "classic" else 0.2) * values["softness"].exp()
        return within(
            blended, self.bounds, softness.clamp(1e-300, (self.bounds.high - self.bounds.low) / 10)
        )

    def forecast(self, values: dict[str, Tensor], evidence: Evidence) -> Forecast:
        mean = self.mean(evidence, values)
        slope = self.scale.slope(mean)
        log_sds = (evidence.sds * torch.tensor(self.factors) * slope[:, None] + 1e-12).log()
        present = torch.tensor(self.shares > 0)
        trust = (values["trust"] + torch.tensor(self.shares + 0.1).log()).masked_fill(
            ~present, -torch.inf
        )
        # Only the fallback's spread is known to grow with the distance.
        log_sd = (self.local(trust.softmax(0), evidence.support, everyone=True) * log_sds).sum(1)
        if self.style == "constant":
            log_sd = torch.full_like(log_sd, float(np.log(self.shares @ self.factors)))
        variance = (2 * (log_sd + values["spread"])).exp()
        if self.style == "blend":
            if self.bounds.low >= 0:
                variance = variance * (mean / self.typical + 0.05).clamp(max=5) ** (
                    2 * values["level"]
                )
            scatter = (evidence.shares * (evidence.means - mean[:, None]).square()).sum(1)
            variance = variance + values["disagreement"].exp() * (scatter * slope**2).clamp(max=1)
        variance = variance + evidence.gap + values["familiar_gap"].exp() * evidence.familiar_gap
        sd = (variance + 1e-16).sqrt()
        return Forecast(
            mean, sd, evidence.support, evidence.shape, evidence.exposure, evidence.keys
        )

    def distribution(self, evidence: Evidence) -> Distribution:
        return self.family.distribution(self.values, self.forecast(self.values, evidence))

    def fit(self, evidence: Evidence, y: Tensor, sites: int) -> None:
        """Sets `factors` and `offsets` from held-out rows, which lie at `sites` locations."""
        rows = np.arange(0, len(y), -(-len(y) // MOST_ROWS))
        evidence, y, priors = evidence.take(rows), y[rows], self.priors()
        ratios = (
            ((evidence.means - y[:, None]) / (evidence.sds + 1e-300))
            .abs()
            .masked_fill(~evidence.asked, torch.nan)
        )
        squares = torch.minimum(ratios, ratios.nanquantile(0.98, 0)).square()
        # A standby member is asked about few rows, so its own spread counts as three more.
        prior = 3.0 * (evidence.asked.sum(0) < len(y) / 2)
        self.factors = (
            ((squares.nansum(0) + prior) / (evidence.asked.sum(0) + prior) + 1e-12).sqrt().numpy()
        )
        start = torch.zeros(priors.size, dtype=torch.float64)
        effective = min(len(y), 10 * sites)  # rows at one site are far from independent
        weight = torch.full_like(y, effective / len(y))
        if isinstance(self.family, Continuous):
            reference = self.forecast(priors.values(start), evidence).sd
            weight = 2 * weight / (reference + 0.2 * reference.mean()) * 1.2

        def objective(offsets: np.ndarray) -> tuple[float, np.ndarray]:
            free = torch.tensor(offsets, requires_grad=True)
            values = priors.values(free * priors.sds(free))
            scores = self.family.loss(values, self.forecast(values, evidence), y)
            total = (weight @ scores + free.square().sum() / 2) / effective
            return total.item(), torch.autograd.grad(total, free)[0].nan_to_num(0, 0, 0).numpy()

        limits, options = [(-5, 5)] * priors.size, {"maxfun": 30, "ftol": 1e-5}
        best = minimize(
            objective, start.numpy(), jac=True, method="L-BFGS-B", bounds=limits, options=options
        )
        self.offsets = best.x * priors.sds(start).numpy()
