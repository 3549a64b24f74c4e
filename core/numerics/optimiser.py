"""AdamW through torch's functional interface, which spares the seconds that `torch.optim`'s
classes take to import the compiler."""

from __future__ import annotations

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


def one_cycle(step: int, steps: int, warm_up: float = 0.15) -> float:
    position = (step + 0.5) / steps
    if position < warm_up:
        return position / warm_up
    return 0.5 + 0.5 * math.cos(math.pi * (position - warm_up) / (1 - warm_up))


def then_slowing(step: int, steps: int) -> float:
    """The full rate for half of the steps, and then down to nothing."""
    return min(1, 2 * (1 - step / steps))


class Adam:
    def __init__(self, parameters: Iterable[Tensor], rate: float, decay: float = 0.0) -> None:
        self.parameters, self.rate, self.decay = list(parameters), rate, decay
        self.state = [
            (torch.zeros_like(each), torch.zeros_like(each), torch.zeros((), device=each.device))
            for each in self.parameters
        ]

    @torch.no_grad()
    def step(self, factor: float = 1.0) -> None:
        """Apply and clear the gradients, at `factor` times the rate."""
        live = [
            (each, each.grad.nan_to_num_(0, 0, 0), *state)
            for each, state in zip(self.parameters, self.state, strict=True)
            if each.grad is not None
        ]
        if live:
            values, gradients, first, second, counts = map(list, zip(*live, strict=True))
            adamw(
                values, gradients, first, second, [], counts,
                fused=True, amsgrad=False, maximize=False, beta1=0.85, beta2=0.98, eps=1e-8,
                lr=self.rate * factor, weight_decay=self.decay,
            )  # fmt: skip
        for each in self.parameters:
            each.grad = None
