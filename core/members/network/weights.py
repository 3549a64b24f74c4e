"""Step 4: an MLP scores each pair, and a softmax turns the scores into weights.

weight(q, i) = softmax over i of (MLP(features(q, i)) + prior(q, i) + log taper(q, i))
"""

from __future__ import annotations

from torch import Tensor, nn

from .layers import zeroed
from .pairs import WIDTH, Pairs

PAIR = 16


class Weights(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.ReLU(True), nn.Linear(WIDTH, PAIR), nn.ReLU(True))
        self.score = zeroed(nn.Linear(PAIR, 1))

    def forward(self, pairs: Pairs, features: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
        """The weights, and the MLP's last layer averaged with them."""
        last = self.mlp(features)
        score = pairs.support * self.score(last)[..., 0] + prior - pairs.log_noise
        weights = (score + (pairs.taper + 1e-12).log()).softmax(-1)
        return weights, (weights[:, None] @ last)[:, 0]
