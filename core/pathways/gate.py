"""The gate: how much each pathway counts at each place."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ..settings import Settings
from . import PATHWAYS
from .pairs import Pairs


class GatedPathways(nn.Module):
    def __init__(self, settings: Settings, context: int) -> None:
        super().__init__()
        chosen = {
            name: kind(settings) for name, kind in PATHWAYS.items() if getattr(settings, name)
        }
        self.pathways = nn.ModuleDict(chosen)
        self.gate = nn.Parameter(torch.zeros(context, len(chosen)))

    def forward(self, pairs: Pairs, context: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        """Adds the gated pathways to `total`. Returns it and the gates, which sum to 1 a query."""
        gates = (context @ self.gate).softmax(-1)
        for pathway, gate in zip(self.pathways.values(), gates.unbind(-1), strict=True):
            reading, table = pathway(pairs)
            total.baddbmm_(reading, table * (gate * len(self.pathways))[:, None, None])
        return total, gates
