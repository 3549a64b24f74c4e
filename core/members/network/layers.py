"""Two small building blocks."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn


def zeroed(layer: nn.Linear) -> nn.Linear:
    """A last layer that starts by changing nothing."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Paced(nn.Module):
    """A parameter that learns `pace` times as fast as a layer's weights, and decays towards
    `rest`. It is saved as its value, so neither number is part of a model file."""

    def __init__(self, start: Tensor, pace: float, rest: float = 0.0) -> None:
        super().__init__()
        self.pace, self.rest, self.value = pace, rest, nn.Parameter(start / pace)

    def forward(self) -> Tensor:
        return self.rest + self.pace * self.value

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[f"{prefix}value"] = self().detach()

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        raw = {f"{prefix}value": (state[f"{prefix}value"] - self.rest) / self.pace}
        super()._load_from_state_dict(raw, prefix, *rest)
