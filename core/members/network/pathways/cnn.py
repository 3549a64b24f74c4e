"""The convolutional pathway: the neighbours as a small image around the query.

pair(q, i) = (filters * image(q)) at sample i's position
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ....settings import Settings
from ..pairs import POOLED, WIDTH, Pairs, spread


class Cnn(nn.Module):
    """Each sample then reads the filtered image at its own position; beyond it, zeros."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.size = settings.patch_size
        self.filters = nn.Sequential(
            nn.Conv2d(POOLED, 8, 3, padding=1), nn.SiLU(), nn.Conv2d(8, WIDTH, 3, padding=1)
        )

    def forward(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        column, row = spread((pairs.offset + 1) / 2, self.size).unbind(-2)
        # Their outer product; broadcasting over so short an axis is several times slower.
        same = torch.eye(self.size, device=row.device)
        membership = (row @ same.repeat_interleave(self.size, 1)) * (
            column @ same.repeat(1, self.size)
        )
        image = pairs.pooled(membership).unflatten(2, (self.size, self.size))
        return membership, self.filters(
            image.contiguous(memory_format=torch.channels_last)
        ).flatten(2).mT


PATHWAY = Cnn
