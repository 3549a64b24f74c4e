"""A score-based diffusion model of the residual, conditioned on the network's weighted aggregation.

It is trained by denoising score matching over a range of noise levels. Its sampler is the
probability-flow ODE, which in one dimension carries each quantile of the noise to the same quantile
of the data. So a fixed set of starting points gives the whole distribution, with no random numbers.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from ..codec import stored
from ..data.points import array
from ..numerics.chunks import chunks
from ..numerics.interpolation import interpolate
from ..numerics.optimiser import Adam, one_cycle
from ..progress import Progress
from .base import ShaperFit
from .continuous import Mixed
from .curve import SCORES, standardised

HIDDEN = 32
SAMPLER_STEPS = 12
STEPS = 100, 1500  # the fewest and the most; between them, one for every four rows
_STARTS = torch.tensor([-4, -3, -2.4, -2, -1.6, -1.3, -1, -0.8, -0.6, -0.4, -0.2, 0.0])
_STARTS = torch.cat([_STARTS, -_STARTS.flip(0)[1:]])


class Denoiser(nn.Module):
    """With x = cos(t) data + sin(t) noise, it predicts the velocity v = cos(t) noise - sin(t) data.

    The score is -x - v cos(t) / sin(t), so an output of zero is a standard Gaussian.
    """

    def __init__(self, context: int) -> None:
        super().__init__()
        self.condition = nn.Linear(context, HIDDEN)
        self.slope, self.offset = nn.Linear(3, HIDDEN), nn.Linear(3, HIDDEN)
        self.layers = nn.Sequential(
            nn.SiLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
        )

    def forward(self, x: Tensor, t: Tensor, condition: Tensor) -> Tensor:
        """x is (rows, k), t is (rows or 1, k or 1), and condition is `self.condition(context)`."""
        time = torch.stack([t, (2 * t).sin(), (-4 * t).exp()], -1)
        first = torch.addcmul(
            condition[:, None] + self.offset(time), x[..., None], 3 * self.slope(time)
        )
        # The true velocity is zero with no noise, and with nothing but noise (for centred data).
        return self.layers(first)[..., 0] * (t.sin() * 4).tanh()


@stored("denoiser", "weights")
@dataclass
class Diffusion:
    parameters: dict[str, np.ndarray]

    @cached_property
    def _denoiser(self) -> Denoiser:
        with torch.random.fork_rng(devices=[]):
            denoiser = Denoiser(self.parameters["condition.weight"].shape[1])
        denoiser.load_state_dict({key: torch.tensor(v) for key, v in self.parameters.items()})
        return denoiser.requires_grad_(False)

    def shape(self, context: Tensor) -> Tensor:
        """Standardised quantiles at `SCORES`, by second-order Adams-Bashforth steps."""
        denoiser, parts = self._denoiser.to(context.device), []
        times = torch.linspace(torch.pi / 2, 0, SAMPLER_STEPS + 1).to(context)
        starts = _STARTS.to(context)
        for rows in chunks(len(context), 2**16 if context.is_cuda else 256):
            condition = denoiser.condition(context[rows])
            x, before = starts.expand(len(condition), -1), None
            for now, then in pairwise(times):
                velocity = denoiser(x, now.view(1, 1), condition)
                x = x + (then - now) * (
                    velocity if before is None else 1.5 * velocity - 0.5 * before
                )
                before = velocity
            parts.append(x.sort(-1).values)
        ends = torch.cat(parts)
        return standardised(
            interpolate(SCORES.to(ends).expand(len(ends), -1), starts.expand_as(ends), ends)
        )


def fit_diffusion(
    context: Tensor, residual: Tensor, rng: np.random.Generator, progress: Progress
) -> Diffusion:
    """`residual` is each row's error in units of the network's standard deviation."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**31)))
        denoiser = Denoiser(context.shape[1]).to(context.device)
    optimiser, draws = Adam(denoiser.parameters(), 0.02, 0.05), 4
    steps = int(np.clip(len(residual) / 4, *STEPS))

    def tensor(values: np.ndarray) -> Tensor:
        return torch.as_tensor(values).to(context)

    for step in range(steps):
        rows = rng.integers(len(residual), size=256)
        data = residual[rows, None].clamp(-8, 8)
        t = tensor(rng.random((len(rows), draws))).repeat(1, 2) * (torch.pi / 2)
        noise = tensor(rng.standard_normal((len(rows), draws)))
        noise = torch.cat([noise, -noise], 1)  # opposite draws cancel much of the gradient's noise
        velocity = denoiser(t.cos() * data + t.sin() * noise, t, denoiser.condition(context[rows]))
        (velocity - (t.cos() * noise - t.sin() * data)).square().mean().backward()
        optimiser.step(one_cycle(step, steps))
        progress.done((step + 1) / steps)
    return Diffusion({key: array(value) for key, value in denoiser.state_dict().items()})


@stored("diffusion", "scale bounds own_share")
@dataclass(frozen=True)
class Diffused(Mixed):
    def shaper_fit(self) -> ShaperFit:
        return fit_diffusion
