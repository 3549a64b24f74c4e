"""Step 3: the gate says how much each pathway counts at each place.

gate(q) = softmax(context(q) G);  features(q, i) = basics(q, i) B + Σ gate(q) pathway(q, i)
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ...settings import Settings
from . import pathways
from .encoder import HIDDEN
from .pairs import BASICS, WIDTH, Pairs


class Gate(nn.Module):
    muted = ""  # a pathway that is switched off

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.pathways = nn.ModuleDict(pathways.chosen(settings))
        self.basics = nn.Linear(BASICS, WIDTH)
        self.shares = nn.Parameter(torch.zeros(HIDDEN + 1, len(self.pathways)))

    def forward(self, pairs: Pairs, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs' features, and the gates, which sum to 1 for each query."""
        gates = (torch.cat([hidden, pairs.sparsity], -1) @ self.shares).softmax(-1)
        total = self.basics(pairs.basics())
        for (name, pathway), gate in zip(self.pathways.items(), gates.unbind(-1), strict=True):
            if name == self.muted:
                continue
            reading, table = pathway(pairs)
            total.baddbmm_(reading, table * (gate * len(self.pathways))[:, None, None])
        return total, gates
