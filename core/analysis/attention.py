"""Which samples a prediction draws on."""

from __future__ import annotations

import numpy as np
import torch
from scipy import sparse

from ..data.points import Query, array
from ..ensemble.model import Model
from ..members.abilities import Weighing

MOST_LISTED = (
    82  # samples for each place, beyond its neighbours; GWR and kriging may weigh them all
)
MOST_EXTRA, NOTABLE = 10, 0.01  # samples outside the network's set that the blend still leans on


def _strongest(matrix: sparse.csr_array, count: int, least: float = 0.0) -> sparse.csr_array:
    entries = sparse.coo_array(matrix)
    size = np.abs(entries.data)
    order = np.lexsort((-size, entries.row))
    rank = np.arange(len(order)) - np.searchsorted(entries.row[order], entries.row[order])
    kept = order[(rank < count) & (size[order] > least)]
    return sparse.csr_array((size[kept], (entries.row[kept], entries.col[kept])), matrix.shape)


@torch.no_grad()
def weights(model: Model, query: Query, influence: sparse.csr_array) -> sparse.csr_array:
    """(queries, samples), each row summing to 1: the network's softmax, GWR's kernel, or for
    kriging the sizes of its largest weights."""
    weigher, most = model.panel.able(Weighing), model.settings.neighbours + MOST_LISTED
    matrix = _strongest(weigher.attention(query.points) if weigher else influence, most)
    # Beyond the reach of every sample, the nearest one stands for the global fit.
    lonely = np.flatnonzero(matrix.sum(1) == 0)
    nearest = model.panel.tree.query(array(query.points.place)[lonely])[1]
    matrix = matrix + sparse.csr_array((np.ones(len(lonely)), (lonely, nearest)), matrix.shape)
    return sparse.csr_array(matrix / matrix.sum(1)[:, None])


def links(model: Model, query: Query, coords: np.ndarray) -> dict[str, np.ndarray]:
    """One row for each (place, sample) pair, heaviest first within a place."""
    influence = model.influence(query)
    weight = weights(model, query, influence)
    listed = weight + _strongest(influence, MOST_EXTRA, NOTABLE)
    place, sample = listed.nonzero()
    order = np.lexsort((-weight[place, sample], place))
    place, sample = place[order], sample[order]
    return {
        "place": place,
        "sample_id": model.ids[sample],
        "weight": weight[place, sample],
        "influence": influence[place, sample],
        "distance": model.encoding.space.distance(coords[place], model.coords[sample]),
        "value": model.y[sample],
        "coords": model.coords[sample],
    }
