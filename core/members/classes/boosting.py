"""The trees for classes: three forests, whose leaves hold every class's share.

One reads only the covariates. One also reads the classes' shares among the samples around, which
change smoothly. One also reads the place, along dozens of random directions and at random
thresholds, so that its steps are too many and too small to draw boxes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ...codec import stored
from ...data.points import Estimate, Points, Samples, array
from ...data.pools import Pools
from ...numerics import TINY
from ...numerics.chunks import by_rows, evenly
from ...numerics.neighbours import Search
from ...progress import Progress
from ...targets.classes import Indicators
from ..base import Learner, Plan, Trained, links
from .inputs import Design, as_estimate, indicators_of, with_every_class

AROUND = 32  # samples
FALL_OFF = 3.0, 0.7  # powers of distance: one for the very nearest samples, one for the district
MOST_READ = 16  # classes whose shares it reads; more would crowd out the covariates
GROWN = 20_000  # rows; the neighbours' shares still come from all of them
DIRECTIONS, DIRECTIONS_SEEN = 48, 6  # in all, and by one tree
FOLD_SHARE = 3  # a fold's forest only has to earn its share, and has this many times fewer trees
LEAF, OFFERED = 2, 0.4  # rows in a leaf, and the share of the columns that a split chooses from
MOST_VALUES = 20_000  # leaves times classes in one tree, which bounds the model file


@stored("forest_trees", "roots columns thresholds children leaves depth")
@dataclass(frozen=True)
class Nodes:
    """All the trees' nodes, with the leaves first. A leaf's children are itself."""

    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # (nodes, 2)
    leaves: np.ndarray  # (leaves, classes)
    depth: int

    @classmethod
    def of(cls, grown: list[tuple[Any, np.ndarray]]) -> Nodes:
        """From scikit-learn's trees, each with the columns that it was grown on."""
        trees = [tree for tree, _ in grown]
        columns = np.concatenate([seen[tree.feature.clip(0)] for tree, seen in grown])

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes = [tree.node_count for tree in trees]
        roots, is_leaf = np.cumsum([0, *sizes[:-1]]), joined("children_left") < 0
        children = np.column_stack([joined("children_left"), joined("children_right")])
        children += np.repeat(roots, sizes)[:, None]
        children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        order = np.argsort(~is_leaf, kind="stable")
        number, leaves = np.argsort(order).astype(np.int32), joined("value")[is_leaf, 0]
        return cls(
            number[roots],
            columns[order].astype(np.int32),
            joined("threshold")[order].astype(np.float32),
            number[children[order]],
            (leaves / leaves.sum(1, keepdims=True)).astype(np.float16),
            max(tree.max_depth for tree in trees),
        )

    @cached_property
    def _tensors(self) -> list[Tensor]:
        parts = self.columns, self.thresholds, self.children.ravel(), self.leaves.astype(np.float32)
        return [torch.tensor(each) for each in (self.roots, *parts)]

    def _walk(self, x: Tensor) -> Tensor:
        roots, columns, thresholds, children, leaves = self._tensors
        start = torch.arange(len(x), dtype=torch.int32).repeat(len(roots)) * x.shape[1]
        node, cells = roots.repeat_interleave(len(x)), x.flatten()
        for _ in range(self.depth):
            value = cells.index_select(0, columns.index_select(0, node).add_(start))
            node = children.index_select(0, 2 * node + (value > thresholds.index_select(0, node)))
        return torch.nn.functional.embedding_bag(node.view(len(roots), -1).T.contiguous(), leaves)

    def __call__(self, x: Tensor) -> Tensor:
        return by_rows(self._walk, x.cpu(), size=512).to(x.device)


class Surroundings:
    """The shares of the commonest classes around a place, leaving out its own site."""

    def __init__(self, samples: Samples, scale: Indicators, spacing: float, timed: bool) -> None:
        self.pools, self.spacing = Pools(samples.points, 1, timed), spacing
        common = np.argsort(-scale.shares, kind="stable")[: min(MOST_READ, len(scale.shares))]
        self.z = array(self.pools.mean(scale.forward(samples.y)))[:, common]
        self.search = Search(array(self.pools.points.place), array(self.pools.points.site))

    def weights(self, query: Points) -> list[sparse.csr_array]:
        place = array(query.place)
        index, taper, _ = self.search.tapered(place, AROUND, array(query.site))
        distance = np.linalg.norm(array(self.pools.points.place)[index] - place[:, None], axis=-1)
        weights = (taper * (distance / self.spacing + 0.5) ** -power for power in FALL_OFF)
        return [
            links(
                torch.tensor(index),
                torch.tensor(each / (each.sum(1, keepdims=True) + TINY)),
                len(self.z),
            )
            for each in weights
        ]

    def __call__(self, query: Points) -> Tensor:
        return query.tensor(np.hstack([each @ self.z for each in self.weights(query)])).float()


@stored("forest", "name scale design spacing timed directions nodes")
@dataclass(frozen=True)
class Forest:
    name: str
    scale: Indicators
    design: Design
    spacing: float  # 0 if it does not read the samples around
    timed: bool
    directions: np.ndarray  # (columns of place, directions); there may be none
    nodes: Nodes | None = None

    def bind(self, samples: Samples) -> ForestPredictor:
        return ForestPredictor(self, samples)

    def grown(self, samples: Samples, count: int, rng: np.random.Generator) -> Forest:
        from sklearn.tree import ExtraTreeClassifier  # slow to import

        some, classes = samples[evenly(len(samples), GROWN)], len(self.scale.shares)
        inputs = array(self.bind(samples).inputs(some.points))
        x, y, weight = with_every_class(inputs, some.y, classes)
        directions, grown = self.directions.shape[1], []
        shared = np.arange(x.shape[1] - directions)
        # Without the place, small leaves would only learn noise, and draw it as speckles.
        leaf = LEAF if directions else max(LEAF, round(len(x) ** 0.5 / 3))
        for seed in rng.integers(2**31, size=count):
            seen = np.r_[shared, len(shared) + rng.permutation(directions)[:DIRECTIONS_SEEN]]
            tree = ExtraTreeClassifier(
                min_samples_leaf=leaf,
                max_features=max(2, round(OFFERED * len(seen))),
                max_leaf_nodes=MOST_VALUES // classes,
                random_state=seed,
            )
            grown.append((tree.fit(x[:, seen], y, weight, check_input=False).tree_, seen))
        return replace(self, nodes=Nodes.of(grown))


class ForestPredictor:
    def __init__(self, member: Forest, samples: Samples) -> None:
        self.member, self.count, self.around = member, len(samples), None
        if member.spacing:
            self.around = Surroundings(samples, member.scale, member.spacing, member.timed)

    def inputs(self, query: Points) -> Tensor:
        along = (query.place @ query.tensor(self.member.directions)).float()
        around = [self.around(query)] if self.around else []
        return torch.cat([self.member.design(query), *around, along], 1)

    def estimate(self, query: Points) -> Estimate:
        return as_estimate(cast(Nodes, self.member.nodes)(self.inputs(query)))

    def influence(self, query: Points) -> sparse.csr_array:
        if not self.around:
            return sparse.csr_array((len(query), self.count))
        near, wide = self.around.weights(query)
        return self.around.pools.to_rows((near + wide) / 2)


def _fit(plan: Plan, rng: np.random.Generator, progress: Progress) -> list[Trained]:
    layout, count = plan.layout, plan.settings.recipe.trees
    directions = rng.standard_normal((layout.dimensions, DIRECTIONS))
    design = Design.learn(plan.samples.points)
    plain = Forest(
        "covariate forest", indicators_of(plan), design, 0.0, layout.timed, directions[:, :0]
    )
    forests = [
        replace(plain, name="neighbour forest", spacing=layout.spacing),
        replace(plain, name="place forest", directions=directions),
        *[plain] * bool(layout.covariates or layout.classes),
    ]
    roster = []
    for forest, part in zip(forests, progress.split(len(forests)), strict=True):
        fits = [forest.grown(plan.without(mask), count // FOLD_SHARE, rng) for mask in plan.paired]
        final = forest.grown(plan.samples, count, rng)
        roster.append(Trained(fits, final, local=forest is not plain))
        part.done(1)
    return roster


LEARNER = Learner("Growing the trees", _fit, time=2)
