"""Step 7: the paper's losses: squared error, likelihood, and the hybrid of the two."""

from __future__ import annotations

from torch import Tensor

from ...settings import Settings
from ...targets.mixture import Mixture
from ...targets.scales import Bounds


def loss(mixture: Mixture, z: Tensor, limits: Bounds, settings: Settings) -> Tensor:
    """alpha x log(MSE) / 2 + (1 - alpha) x NLL.

    The log puts the squared error on the likelihood's scale, so alpha means the same for all data.
    """
    alpha = {"mse": 1.0, "likelihood": 0.0, "hybrid": settings.alpha}[settings.loss]
    squared = (mixture.clipped_mean(limits.low, limits.high) - z).square().mean() + 1e-8
    likelihood = mixture.log_likelihood(z, limits.low, limits.high).mean()
    return alpha * squared.log() / 2 - (1 - alpha) * likelihood
