"""The attention pathway: samples count by how alike their learned keys are to the query's.

    key(row) = covariates A + hidden B
    pair(q, i) = (key(i) - key(q))² C

Minus the squared difference is the paper's dot product of query and key, less their own lengths.
As a distance, it lets a tree find the few best samples anywhere without scoring all pairs.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ....data.points import Points, array
from ....numerics.neighbours import Search
from ....settings import Settings
from ..encoder import HIDDEN
from ..layers import Paced
from ..pairs import WIDTH, Pairs

KEY = 4  # a tree search slows down quickly with more dimensions
# A search cannot learn to find what it never finds. So keys start as the covariates, and that part
# learns fast; the hidden vector's part starts small and learns slowly.
TRAIT_PACE, HIDDEN_PACE = 3.0, 0.3


class Keys(nn.Module):
    def __init__(self, covariates: int) -> None:
        super().__init__()
        self.traits = Paced(nn.init.orthogonal_(torch.empty(covariates, KEY)), TRAIT_PACE)
        start = nn.Linear(HIDDEN, KEY).weight.detach().T
        self.hidden = Paced(HIDDEN_PACE * start, HIDDEN_PACE)

    def forward(self, points: Points, hidden: Tensor) -> Tensor:
        return points.ranks @ self.traits() + hidden @ self.hidden()


class KeyIndex:
    """Finds the most similar samples anywhere."""

    def __init__(self, keys: Tensor, site: np.ndarray, count: int) -> None:
        self.search, self.count = Search(array(keys), site), count

    def similar(self, keys: Tensor, site: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.search.tapered(array(keys), self.count, site)[:2]


class Attention(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.compare = nn.Parameter(torch.randn(KEY, WIDTH) / KEY)

    def forward(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        return pairs.key * pairs.key, self.compare


PATHWAY = Attention
