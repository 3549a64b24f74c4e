"""A few named parameters with Gaussian priors, kept in one tensor so that folds train together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor


@dataclass(frozen=True)
class Prior:
    mean: float
    sd: float
    size: int = 1


class Priors:
    """Training moves offsets from the prior means, so zeros are the starting point. Only the values
    themselves are kept, so a change of prior leaves saved models alone."""

    def __init__(self, **priors: Prior) -> None:
        self.priors = priors
        self._sizes = [prior.size for prior in priors.values()]
        self.size = sum(self._sizes)
        pairs = [(prior.mean, prior.sd) for prior in priors.values()]
        self._means, self._sds = torch.tensor(np.repeat(pairs, self._sizes, 0).T.copy()).double()

    @property
    def names(self) -> list[str]:
        """Of each offset."""
        return [name for name, prior in self.priors.items() for _ in range(prior.size)]

    def values(self, offsets: Tensor) -> dict[str, Tensor]:
        parts = (offsets + self._means.to(offsets)).split(self._sizes, -1)
        return dict(zip(self.priors, parts, strict=True))

    def arrays(self, offsets: Tensor) -> dict[str, np.ndarray]:
        return {name: each.cpu().numpy() for name, each in self.values(offsets.detach()).items()}

    def sds(self, like: Tensor) -> Tensor:
        return self._sds.to(like)

    def penalty(self, offsets: Tensor) -> Tensor:
        return (offsets / self.sds(offsets)).square().sum(-1) / 2


def most_probable(
    priors: Priors, loss: Callable[[dict[str, Tensor]], Tensor], rows: float
) -> dict[str, Tensor]:
    """`loss` is the mean over `rows` independent rows."""
    sds = priors.sds(torch.zeros(0).double())

    def objective(standard: np.ndarray) -> tuple[float, np.ndarray]:
        free = torch.tensor(standard, requires_grad=True)
        total = loss(priors.values(free * sds)) + free.square().sum() / (2 * rows)
        return total.item(), torch.autograd.grad(total, free)[0].nan_to_num(0, 0, 0).numpy()

    limits, options = [(-5, 5)] * priors.size, {"maxfun": 30, "ftol": 1e-5}
    best = minimize(
        objective,
        np.zeros(priors.size),
        jac=True,
        method="L-BFGS-B",
        bounds=limits,
        options=options,
    )
    return priors.values(torch.tensor(best.x) * sds)
