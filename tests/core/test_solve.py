import numpy as np
import pytest
import torch

from deep_gnnwr.core.members.base import Layout
from deep_gnnwr.core.members.network.local_kernel import LocalKernel
from deep_gnnwr.core.numerics.solve import System, linear_weights


@pytest.fixture
def problem():
    generator = torch.Generator().manual_seed(0)
    x, y, precision = (
        torch.rand(*shape, generator=generator).double() for shape in ((12, 3), (12,), (12,))
    )
    return x, y, precision + 0.1


def test_a_constant_kernel_gives_the_weighted_mean(problem):
    _, y, precision = problem
    kernel = torch.full((12, 12), 1e7).double()
    mean, _ = System(kernel, precision.sqrt()).predict(kernel[0], y)
    assert float(mean) == pytest.approx(np.average(y, weights=precision), rel=1e-5)


def test_a_linear_kernel_gives_weighted_least_squares_in_both_forms(problem):
    x, y, precision = problem
    query, root = x[:1] + 0.3, precision.sqrt()
    expected = query.numpy() @ np.linalg.lstsq((x * root[:, None]).numpy(), (y * root).numpy())[0]
    dual = System(1e7 * x @ x.T, root).weights(1e7 * query @ x.T)
    primal = linear_weights(x, precision[None], torch.full((3,), 1e-7).double(), query)
    np.testing.assert_allclose(dual, primal, atol=1e-6)
    np.testing.assert_allclose(primal @ y, expected, rtol=1e-5)


def test_a_sample_listed_twice_counts_with_both_precisions(problem):
    x, y, precision = problem
    kernel, twice = torch.exp(-torch.cdist(x, x)), [*range(12), 0]
    halves = precision[twice] * torch.tensor([0.5, *[1] * 11, 0.5])
    once = System(kernel, precision.sqrt()).predict(kernel[3], y)
    split = System(kernel[twice][:, twice], halves.sqrt()).predict(kernel[3, twice], y[twice])
    np.testing.assert_allclose(once, split)


def test_the_shortcuts_have_the_true_gradients(problem):
    x, y, precision = inputs = [each.requires_grad_() for each in problem]
    kernel = torch.exp(-((x[:, None] - x) ** 2).sum(-1))
    covariance, system = kernel + (1 / precision).diag(), System(kernel, precision.sqrt())
    weights, (mean, explained) = (
        torch.linalg.solve(covariance, kernel[0]),
        system.predict(kernel[0], y),
    )
    likelihood = (y @ torch.linalg.solve(covariance, y) + covariance.logdet()) / 2
    for ours, true in (
        (mean + 2 * explained, weights @ (y + 2 * kernel[0])),
        (system.log_loss(y), likelihood),
    ):
        for a, b in zip(
            *(torch.autograd.grad(v, inputs, retain_graph=True) for v in (ours, true)), strict=True
        ):
            np.testing.assert_allclose(a, b, atol=1e-9)


def test_the_whitener_inverts_a_covariance_of_several_bands():
    x = torch.rand(900, 2, generator=torch.Generator().manual_seed(0)).double()
    kernel, precision = torch.exp(-torch.cdist(x, x)), 5 + 10 * x[:, 0]
    whitener = System(kernel.tril(), precision.sqrt()).whitener
    expected = np.linalg.inv(kernel + torch.diag(1 / precision))
    np.testing.assert_allclose(whitener.T @ whitener, expected, atol=1e-8)


@pytest.mark.parametrize("size", [0.1, 1, 5, 30])
def test_the_networks_kernel_is_a_covariance_however_unlike_the_samples_are(size):
    generator = torch.Generator().manual_seed(0)
    offset, x, key = (size * torch.randn(200, 22, n, generator=generator) for n in (2, 3, 4))
    kernel, _, _ = LocalKernel(Layout(3, [], 2, False, 1.0, 1.0))(offset, x, x, key)
    assert torch.linalg.eigvalsh(kernel.double()).min() > -1e-3


@pytest.mark.parametrize("overlap", [1.0999, 1.5, 5.0])
def test_an_indefinite_kernel_cannot_blow_up_the_mean(overlap):
    kernel = torch.tensor([[1, overlap], [overlap, 1]])
    system = System(kernel, torch.full((2,), 10**0.5))
    mean, _ = system.predict(torch.tensor([0.9, 0.1]), torch.tensor([1.0, -1.0]))
    assert abs(mean) < 20
