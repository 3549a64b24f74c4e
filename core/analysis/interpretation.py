"""The paper's interpretability maps: how the model weighs the samples at each place."""

from __future__ import annotations

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq

from ..data.points import Query, array
from ..ensemble.model import Model
from ..errors import InputError
from ..members.abilities import Gated
from ..numerics.chunks import evenly
from .attention import weights

CLUSTERED = 2000  # samples, enough to place the centres


class Interpretation:
    """Columns: each pathway's gate; `radius`; `similarity`; `cluster`."""

    @torch.no_grad()
    def __init__(self, model: Model, clusters: int) -> None:
        self.model, self.network, points = (
            model,
            model.panel.able(Gated),
            model.panel.samples.points,
        )
        if not self.network:
            raise InputError(
                "This model has no network to interpret. Train one with the balanced, fast or "
                "thorough preset."
            )
        traits = self.network.traits(points[evenly(len(points), CLUSTERED)])
        self.centres = kmeans(traits, min(clusters, len(traits)), iter=5, seed=0)[0]

    @torch.no_grad()
    def __call__(self, query: Query) -> dict[str, np.ndarray]:
        model, place = self.model, array(query.points.place)
        gates, known = self.network.gates(query.points).items(), model.panel.tree.data
        columns = {f"gate_{name if len(name) < 6 else name[:3]}": gate for name, gate in gates}
        # The mean distance of the samples, each counted by its share in the prediction.
        weight = weights(model, query).tocoo()
        space = slice(place.shape[1] - model.encoding.timed)
        distance = np.linalg.norm(place[weight.row, space] - known[weight.col, space], axis=1)
        radius = np.bincount(weight.row, weight.data * distance, len(place))
        columns["radius"] = radius * model.encoding.space.unit
        columns["similarity"] = self.network.distant_weight(query.points)
        columns["cluster"] = vq(self.network.traits(query.points), self.centres)[0] + 1.0
        return columns
