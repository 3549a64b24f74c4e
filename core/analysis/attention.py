"""Which samples a prediction draws on, and why.

influence(q, i) = d mean(q) / d value(i), through the whole blend
weight(q, i)    = |influence(q, i)| / Σ |influence(q, ·)|, over the samples that are listed
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse

from ..data.points import Query, array
from ..ensemble.model import Model
from ..ensemble.panel import groups
from ..members.abilities import Weighing
from ..numerics.chunks import evenly
from ..numerics.neighbours import rank_within
from ..progress import SILENT, Progress

MOST_LISTED = 82  # for each place, beyond its neighbours; GWR and kriging may weigh every sample
NEGLIGIBLE = 1e-3  # of the heaviest sample's influence: not worth a line
STAND_INS = 6  # sets of other covariates, enough to tell a half from a whole
GROUP = 64  # places at a time; with its stand-ins, each may weigh every sample seven times
REASONS = np.array(["near", "alike", "unlike"], dtype=object)


def _shares(matrix: sparse.csr_array, count: int, least: float = 0.0) -> sparse.csr_array:
    """The sizes of each row's largest entries, scaled to sum to 1. `least` is of the largest."""
    entries = sparse.coo_array(matrix)
    order = np.lexsort((-np.abs(entries.data), entries.row))
    row, column, size = entries.row[order], entries.col[order], np.abs(entries.data[order])
    first = np.searchsorted(row, row)
    kept = (np.arange(len(row)) - first < count) & (size > least * size[first])
    row, column, size = row[kept], column[kept], size[kept]
    return sparse.csr_array((size / np.bincount(row, size)[row], (row, column)), matrix.shape)


def _listed(
    model: Model, query: Query, matrix: sparse.csr_array, least: float = 0.0
) -> sparse.csr_array:
    shares = _shares(matrix, model.settings.neighbours + MOST_LISTED, least)
    # Beyond the reach of every sample, the nearest one stands for the global fit.
    lonely = np.flatnonzero(shares.sum(1) == 0)
    nearest = model.panel.tree.query(array(query.points.place)[lonely])[1]
    return shares + sparse.csr_array((np.ones(len(lonely)), (lonely, nearest)), shares.shape)


def _weights(model: Model, query: Query, influence: sparse.csr_array) -> sparse.csr_array:
    """Where the mean rests on a limit no sample has any influence, and attention stands in."""
    stuck, weigher = abs(influence).sum(1) == 0, model.panel.able(Weighing)
    if weigher and stuck.any():
        influence = influence + weigher.attention(query.points) * stuck[:, None]
    return _listed(model, query, influence, NEGLIGIBLE)


def weights(model: Model, query: Query) -> sparse.csr_array:
    """(queries, samples), each row summing to 1."""
    return _weights(model, query, model.influence(query))


def _influence_of_place(model: Model, query: Query) -> sparse.csr_array:
    """The mean influence that the samples would have if these places had other covariates."""
    known = model.panel.samples.points
    others = known[evenly(len(known), STAND_INS)]
    count = len(others)
    # With the samples' own mean, what is linear in the covariates cancels exactly.
    x = array(others.x - others.x.mean(0) + known.x.mean(0))
    repeated, which = query[np.tile(np.arange(len(query)), count)], np.arange(count)
    which = which.repeat(len(query))
    points = model.encoding.with_covariates(repeated.points, x[which])
    each = model.influence(replace(repeated, points=replace(points, codes=others[which].codes)))
    return sparse.hstack([sparse.eye_array(len(query)) / count] * count).tocsr() @ each


@torch.no_grad()
def links(model: Model, query: Query, coords: np.ndarray) -> dict[str, np.ndarray]:
    """One row for each (place, sample) pair, heaviest first within a place.

    A sample is `near` if it lies at the place, or would keep half of its influence whatever the
    place's covariates. Otherwise it is `alike`, or `unlike` if it pulls the other way, as the far
    end of a slope does.
    """
    influence, weigher = model.influence(query), model.panel.able(Weighing)
    weight = _weights(model, query, influence)
    attention = _listed(model, query, weigher.attention(query.points)) if weigher else weight
    place, sample = (weight + attention).nonzero()
    order = np.lexsort((-weight[place, sample], place))
    place, sample = place[order], sample[order]
    own = kept = influence[place, sample]
    if model.encoding.coding.covariates:
        kept = _influence_of_place(model, query)[place, sample]
    distance = model.encoding.space.distance(coords[place], model.coords[sample])
    by_covariates = (kept * np.sign(own) < np.abs(own) / 2) & (distance > 0)
    return {
        "place": place,
        "sample_id": model.ids[sample],
        "weight": weight[place, sample],
        "influence": own,
        "distance": distance,
        "value": model.y[sample],
        "attention": attention[place, sample] * (1 if weigher else np.nan),
        "rank": rank_within(place) + 1,
        "reason": REASONS[by_covariates * (1 + (own < 0))],
        "coords": model.coords[sample],
    }


def all_links(
    model: Model, query: Query, coords: np.ndarray, progress: Progress = SILENT
) -> dict[str, np.ndarray]:
    """`links`, for any number of places."""
    batches, parts = groups(query.points, GROUP), []
    for number, some in enumerate(batches, 1):
        parts.append(links(model, query[some], coords[some]))
        parts[-1]["place"] = some[parts[-1]["place"]]
        progress.done(number / len(batches))
    order = np.argsort(np.concatenate([part["place"] for part in parts]), kind="stable")
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
