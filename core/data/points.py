"""Encoded rows, as tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor


@dataclass
class Points:
    """Any leading dimensions, then one for the columns."""

    place: Tensor  # scaled position; with time, that is the last column
    x: Tensor  # standardised covariates, gaps filled
    ranks: Tensor  # their normal scores
    codes: Tensor  # classes of the covariates that have many
    site: Tensor  # shared by training rows at one location; -1 for a new place
    noise: Tensor  # relative noise variance, from the exposure
    order: Tensor  # what the LSTM can scan by

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, rows: Any) -> Points:
        if isinstance(rows, np.ndarray):
            rows = self.tensor(rows)
        if isinstance(rows, Tensor) and rows.dtype == torch.int64:
            # Several times faster than indexing.
            columns = (getattr(self, each.name) for each in fields(self))
            flat = rows.flatten()
            return Points(
                *(c.index_select(0, flat).view(*rows.shape, *c.shape[1:]) for c in columns)
            )
        return Points(*(getattr(self, each.name)[rows] for each in fields(self)))

    @classmethod
    def stack(cls, parts: Sequence[Points]) -> Points:
        return cls(*(torch.stack([getattr(p, each.name) for p in parts]) for each in fields(cls)))

    def tensor(self, values: np.ndarray) -> Tensor:
        """An array on the same device as these points."""
        return torch.as_tensor(values, device=self.place.device)


def array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().numpy()
