"""The paper's interpretability maps: how the model weighs the samples at each place."""

from __future__ import annotations

import numpy as np
import torch
from scipy.cluster.vq import kmeans, vq

from ..data.points import Points, array
from ..errors import InputError
from ..model import Model, Query

MOST_ROWS = 2000


class Interpretation:
    """Columns: each pathway's gate; `radius`; `similarity`; `cluster`."""

    @torch.no_grad()
    def __init__(self, model: Model, clusters: int) -> None:
        if not model.network:
            raise InputError(
                "This model has no network to interpret. Train one with the balanced, fast or "
                "thorough preset."
            )
        self.model, self.network = model, model.network
        traits = self._traits(model.samples.points[:: -(-len(model.y) // MOST_ROWS)])
        self.centres = kmeans(traits, min(clusters, len(traits)), iter=5, seed=0)[0]

    def _traits(self, points: Points) -> np.ndarray:
        """Places with alike hidden vectors get alike trends, keys and gates."""
        return array(self.network.module.encoder(points)[0])

    @torch.no_grad()
    def __call__(self, query: Query) -> dict[str, np.ndarray]:
        model, place = self.model, array(query.points.place)
        output, around = self.network.output(query.points)
        gates = zip(self.network.pathways, array(output.gates).T, strict=True)
        columns = {f"gate_{name if len(name) < 6 else name[:3]}": gate for name, gate in gates}
        # The mean distance of the samples, each counted by its influence on the whole blend.
        influence = abs(model.influence(query)).tocoo()
        space = slice(place.shape[1] - model.encoding.timed)
        distance = np.linalg.norm(
            place[influence.row, space] - model.known.place[influence.col, space], axis=1
        )
        moment, mass = (
            np.bincount(influence.row, each, len(place))
            for each in (influence.data * distance, influence.data)
        )
        columns["radius"] = moment / np.where(mass > 0, mass, np.nan) * model.encoding.space.unit
        beyond = (around.points.place - query.points.place[:, None]).norm(dim=-1) > around.radius
        columns["similarity"] = array((output.weights * beyond).sum(1))
        columns["cluster"] = vq(self._traits(query.points), self.centres)[0] + 1.0
        return columns
