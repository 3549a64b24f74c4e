"""The local solve behind every member.

    mean(q) = k_q' (K + diag(1 / precision))^-1 y

A sample's weight is its precision. With a constant kernel this is the paper's weighted mean; with
a linear kernel it is GWR; with equal weights it is kriging. A precision of zero removes a sample.
"""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor

from .chunks import chunks

BAND = 192  # of a triangular matrix, taken at a time so that its zeros are skipped


def _cholesky(matrix: Tensor) -> Tensor:
    """Of the identity plus a kernel, whose pivots are all at least 1. Where rounding has made one
    much smaller, the solution would explode, so that matrix alone gets a heavier diagonal."""
    factor, failed = torch.linalg.cholesky_ex(matrix)
    for jitter in (1e-6, 1e-4, 1e-2, 1, 100):
        unsound = (failed > 0) | (factor.diagonal(dim1=-2, dim2=-1).amin(-1) < 0.7)
        if not unsound.any():
            break
        extra = matrix.diagonal(dim1=-2, dim2=-1) * jitter * unsound[..., None]
        matrix = matrix + torch.diag_embed(extra)
        factor, failed = torch.linalg.cholesky_ex(matrix)
    return factor


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1)


def weighted_sums(matrix: Tensor, columns: Tensor) -> Tensor:
    """`matrix @ columns`. Transposed, a batch with few columns is several times faster."""
    return (columns.to(matrix).mT @ matrix.mT).mT


class System:
    """A batch of systems I + S K S, where S holds the square roots of the precisions."""

    def __init__(self, kernel: Tensor, root_precision: Tensor) -> None:
        self.kernel, self.root = kernel, root_precision
        with torch.no_grad():
            matrix = (kernel * root_precision[..., None]).mul_(root_precision[..., None, :])
            matrix.diagonal(dim1=-2, dim2=-1).add_(1)
            self.factor = _cholesky(matrix)

    def _solve(self, rows: Tensor) -> Tensor:
        with torch.no_grad():
            # Unlike `cholesky_solve`, these do not copy the factor.
            columns, solve = (rows * self.root[..., None, :]).mT, torch.linalg.solve_triangular
            return solve(self.factor.mT, solve(self.factor, columns, upper=False), upper=True).mT

    def weights(self, cross: Tensor) -> Tensor:
        """Each sample's coefficient in the mean, for each row of kernel values in `cross`."""
        return self._solve(cross) * self.root[..., None, :]

    @cached_property
    def whitener(self) -> Tensor:
        """W such that W'W inverts the covariance: one product then serves many queries."""
        whitener = torch.diag_embed(self.root)
        for band in chunks(self.root.shape[-1], 2 * BAND):
            rest = slice(band.start, None)
            whitener[..., rest, band] = torch.linalg.solve_triangular(
                self.factor[..., rest, rest], whitener[..., rest, band], upper=False
            )
        return whitener

    def predict(self, cross: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The mean, and the variance that the samples explain, for one query in each system.

        Both are written in forms that are stationary in the solutions. Their gradients are then
        exact without differentiating the factorisation, which would take three times as long.
        """
        solved = self._solve(torch.stack([cross, y], -2))
        u, v = solved.unbind(-2)
        weight, load = u * self.root, v * self.root
        fitted = (weight[..., None, :] @ self.kernel)[..., 0, :]
        mean = _dot(weight, y) + _dot(cross - fitted, load) - _dot(u, v)
        return mean, _dot(2 * cross - fitted, weight) - _dot(u, u)

    def log_loss(self, y: Tensor) -> Tensor:
        """A stand-in whose gradient is that of the negative log marginal likelihood.
        `y` may have columns, which then share the kernel's variance between them."""
        columns = self.root[..., None] * y.reshape(*self.root.shape, -1)
        with torch.no_grad():
            inverse = torch.cholesky_inverse(self.factor)
            load = inverse @ columns
            slope = inverse - load @ load.mT
        scaled = _dot(((slope * self.kernel) @ self.root[..., None])[..., 0], self.root) / 2
        present = torch.where(self.root > 0, self.root, 1)
        return scaled + _dot(load, columns).sum(-1) - present.log().sum(-1)


def normal_matrices(design: Tensor, precision: Tensor, penalty: Tensor) -> Tensor:
    """X' diag(precision) X + diag(penalty), for each row of precisions."""
    terms = design.shape[-1]
    products = (design[..., None] * design[..., None, :]).flatten(-2)
    return (precision @ products).unflatten(-1, (terms, terms)) + torch.diag_embed(penalty)


def linear_weights(design: Tensor, precision: Tensor, penalty: Tensor, query: Tensor) -> Tensor:
    """The same solve for the linear kernel x' diag(1 / penalty) x, in its cheaper primal form.

    Takes a design (samples, terms), precisions (queries, samples) and queries (queries, terms),
    with any leading dimensions. Returns each sample's coefficient in each query's mean.
    """
    solved = torch.linalg.solve_ex(normal_matrices(design, precision, penalty), query[..., None])[0]
    return precision * (solved[..., 0] @ design.mT)
