"""The attention pathway: samples count by how alike their learned keys are to the query's."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from ..data.neighbours import Search
from ..data.points import array
from ..settings import Settings
from .pairs import KEY, WIDTH, Pairs


class Attention(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.compare = nn.Parameter(torch.randn(KEY, WIDTH) / KEY)

    def forward(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        return pairs.key * pairs.key, self.compare


class KeyIndex:
    """Finds the most similar samples anywhere, with a tree over the keys instead of all pairs."""

    def __init__(self, keys: Tensor, site: np.ndarray, count: int) -> None:
        self.search, self.count = Search(array(keys), site), count

    def similar(self, keys: Tensor, site: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.search.tapered(array(keys), self.count, site)[:2]
