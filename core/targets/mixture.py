"""A mixture of Gaussians, as the network's head gives it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.special import log_ndtr, ndtr

from ..data.points import Rows
from ..numerics.interpolation import interpolate

_AWAY = (0.2, 0.6, 1.05, 1.55, 2.15, 3, 4.2)  # from each mean, in sds
_STEPS = (*_AWAY, *(-each for each in _AWAY))


@dataclass(frozen=True)
class Mixture(Rows):
    """(rows, components) each."""

    log_weight: Tensor
    mean: Tensor
    sd: Tensor

    @classmethod
    def around(cls, centre: Tensor, sd: Tensor, parameters: Tensor, keep_mean: bool) -> Mixture:
        """Zero parameters give nearly N(centre, sd), with the components just far enough apart
        for training to tell them from each other."""
        logit, shift, log_sd = parameters.unbind(-2)
        count = logit.shape[-1]
        start = torch.arange(count, device=logit.device) - (count - 1) / 2
        log_weight, shift = logit.log_softmax(-1), shift + 0.4 * start * sd
        if keep_mean:
            shift = shift - (log_weight.exp() * shift).sum(-1, keepdim=True)
        return cls(log_weight, centre + shift, sd * log_sd.clamp(-5, 4).exp() + 1e-3)

    def moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation."""
        weight = self.log_weight.exp()
        mean = (weight * self.mean).sum(-1)
        return mean, (weight * (self.sd**2 + (self.mean - mean[:, None]) ** 2)).sum(-1).sqrt()

    def clipped_mean(self, low: float, high: float) -> Tensor:
        """The mean once the mass beyond each limit has moved onto it."""

        def excess(gap: Tensor) -> Tensor:
            u = gap / self.sd
            return gap * ndtr(u) + self.sd * torch.exp(-u.square().clamp(max=60) / 2) / math.sqrt(
                2 * math.pi
            )

        mean = self.mean
        if low > -math.inf:
            mean = mean + excess(low - self.mean)
        if high < math.inf:
            mean = mean - excess(self.mean - high)
        return (self.log_weight.exp() * mean).sum(-1)

    def log_likelihood(self, z: Tensor, low: float, high: float) -> Tensor:
        """A value on a limit stands for anything beyond it."""
        z = z[:, None]
        u = ((z - self.mean) / self.sd).clamp(-30, 30)
        each = -u.square() / 2 - self.sd.log() - math.log(2 * math.pi) / 2
        if low > -math.inf or high < math.inf:
            at_low, at_high = z <= low + 1e-6, z >= high - 1e-6
            each = torch.where(at_low | at_high, log_ndtr(torch.where(at_low, u, -u)), each)
        return (self.log_weight + each).logsumexp(-1)

    def quantiles(self, scores: Tensor) -> Tensor:
        """The quantiles at these normal scores, by interpolating the cdf between many points."""
        steps = self.mean.new_tensor(_STEPS)
        grid = (self.mean[..., None] + self.sd[..., None] * steps).flatten(1).sort(-1).values
        u = (grid[:, None] - self.mean[..., None]) / (math.sqrt(2) * self.sd[..., None])
        # Through erf and its inverse, which torch vectorises and ndtri is not.
        centred = (self.log_weight.exp()[..., None] * u.erf_()).sum(1)
        score = centred.clamp_(-1 + 2e-6, 1 - 2e-6).erfinv_() * math.sqrt(2)
        return interpolate(scores.to(grid).expand(len(grid), -1), score, grid)
