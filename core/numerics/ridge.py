"""Global linear regression."""

from __future__ import annotations

import torch
from torch import Tensor

from ..sizes import REGRESSED
from .chunks import evenly


def ridge(x: Tensor, y: Tensor, weight: Tensor | None = None) -> Tensor:
    """The intercept, then the slopes; the penalty is chosen by generalised cross-validation."""
    rows = evenly(len(y), REGRESSED)
    x, y = x[rows].double(), y[rows].double()
    weight = torch.ones_like(y) if weight is None else weight[rows] / weight[rows].mean()
    x_mean, y_mean = weight @ x / len(y), weight @ y / len(y)
    centred, target = (x - x_mean) * weight.sqrt()[:, None], (y - y_mean) * weight.sqrt()
    values, vectors = torch.linalg.eigh(centred.T @ centred)
    projected = vectors.T @ (centred.T @ target)
    shrink = 1 / (values + torch.logspace(-1, 4, 11).to(y)[:, None])
    errors = target @ target - (projected**2 * shrink * (2 - values * shrink)).sum(1)
    freedom = (len(y) - 1 - (values * shrink).sum(1)).clamp(min=1)
    slopes = vectors @ (projected * shrink[(errors / freedom**2).argmin()])
    return torch.cat([(y_mean - x_mean @ slopes)[None], slopes])


def linear(coefficients: Tensor, x: Tensor) -> Tensor:
    return coefficients[0] + x.to(coefficients) @ coefficients[1:]


def with_intercept(x: Tensor) -> Tensor:
    return torch.nn.functional.pad(x.double(), (1, 0), value=1.0)
