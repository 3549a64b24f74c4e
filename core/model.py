"""A fitted model: the samples, the members, and their calibrated blend."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from .calibration import Calibration, Evidence
from .chunks import by_rows, side_by_side
from .data.encoding import Encoded, Encoding, numeric_extras
from .data.gaps import GapFiller
from .data.neighbours import compact_groups
from .data.points import Points, array
from .data.table import Table
from .devices import choose_device
from .distributions.base import Distribution, row_keys
from .distributions.curve import SCORES, standardised
from .distributions.diffusion import Diffusion
from .distributions.mixture import Mixture
from .errors import InputError
from .members.base import Estimate, Links, Member, Predictor, Samples, support_at
from .network.member import NetworkPredictor
from .progress import SILENT, Progress
from .settings import Settings
from .storage.codec import storable

REFERENCE_ROWS = 128
GROUP = 8192


@dataclass
class Query:
    """Places to predict at."""

    points: Points
    gap: Tensor
    familiar_gap: Tensor
    exposure: Tensor | None
    new_class: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: np.ndarray) -> Query:
        exposure = None if self.exposure is None else self.exposure[rows]
        return Query(
            self.points[rows],
            self.gap[rows],
            self.familiar_gap[rows],
            exposure,
            self.new_class[rows],
        )


@storable
@dataclass
class Model:
    settings: Settings
    encoding: Encoding
    known: Encoded
    y: np.ndarray  # for counts with an exposure, the rate
    coords: np.ndarray
    ids: np.ndarray
    members: list[Member]
    calibration: Calibration
    diffusion: Diffusion | None
    reach: float  # beyond this distance from every sample, learned corrections fade
    errors: np.ndarray  # each sample's out-of-fold error; NaN if it was never held out
    effects: np.ndarray  # global slopes on the blend's scale, which say what a gap costs

    @cached_property
    def device(self) -> torch.device:
        return choose_device("automatic", len(self.y))

    @cached_property
    def samples(self) -> Samples:
        points = self.encoding.points(self.known, self.device)
        return Samples(points, points.tensor(self.y), self.encoding.timed)

    @cached_property
    def predictors(self) -> list[Predictor]:
        return [member.bind(self.samples) for member in self.members]

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.known.place, balanced_tree=False)

    @cached_property
    def filler(self) -> GapFiller:
        known = self.known
        return GapFiller(known.place, known.site, np.where(known.gaps, np.nan, known.x))

    @property
    def network(self) -> NetworkPredictor | None:
        return next((each for each in self.predictors if isinstance(each, NetworkPredictor)), None)

    @property
    def is_shaped(self) -> bool:
        """Whether the distribution takes a shape from the network."""
        return self.calibration.family.name in ("automatic", "mixture", "diffusion")

    def on(self, device: torch.device) -> Model:
        """This model, computing on `device`."""
        if device == self.device:
            return self
        moved = replace(self)
        moved.device = device
        return moved

    def predictable(self, table: Table) -> np.ndarray:
        """Which rows have a place, and a time and an exposure where those are needed."""
        extras, usable = (
            numeric_extras(table, self.encoding.extra_names).extras,
            np.isfinite(table.coords).all(1),
        )
        for role in {"time", "exposure"} & set(extras) & set(self.encoding.extras):
            usable &= extras[role] > 0 if role == "exposure" else np.isfinite(extras[role])
        return usable

    def query(self, table: Table, progress: Progress = SILENT) -> Query:
        if not self.predictable(table).all():
            raise InputError(
                "Every row to predict needs finite coordinates, and its time or exposure."
            )
        table = numeric_extras(table, self.encoding.extra_names)
        rows = self.encoding.encode(table, progress)
        if "order" in self.encoding.extras and np.isnan(rows.order).any():
            nearest = self.known.order[self.tree.query(rows.place)[1]]
            rows.order = np.where(np.isnan(rows.order), nearest, rows.order)
        exposure = (
            table.extras.get("exposure")
            if "exposure" in self.encoding.extras
            else np.ones(len(table))
        )
        return self.encoded_query(rows, exposure)

    def encoded_query(self, rows: Encoded, exposure: np.ndarray | None) -> Query:
        x, variance = (
            self.filler.fill(
                rows.place, rows.site, np.where(rows.gaps, np.nan, rows.x), self.effects
            )
            if rows.gaps.any()
            else (rows.x, np.zeros(len(rows.x)))
        )
        unfamiliar = self._unfamiliar_gaps(rows)
        gap = np.where(unfamiliar.any(1), variance, 0)
        familiar = variance - gap
        if unfamiliar.any() and (rows.site < 0).all():
            for column in np.flatnonzero(unfamiliar.any(0)).tolist():
                gap += unfamiliar[:, column] * self._nonlinear_gap_cost(column)
        points = self.encoding.points(
            replace(rows, x=x, order=np.nan_to_num(rows.order)), self.device
        )
        return Query(
            points,
            torch.tensor(gap),
            torch.tensor(familiar),
            None if exposure is None else torch.tensor(exposure),
            rows.new_class,
        )

    def with_column(self, query: Query, column: int, values: np.ndarray) -> Query:
        """The same places, with one encoded covariate changed."""
        x, points = array(query.points.x).copy(), query.points
        x[:, column] = values
        ranks = points.tensor(self.encoding.coding.ranks(x))
        return replace(query, points=replace(points, x=points.tensor(x), ranks=ranks))

    def _unfamiliar_gaps(self, rows: Encoded) -> np.ndarray:
        """(rows, covariates): the gaps that the members have not learned to allow for."""
        coding = self.encoding.coding
        coded = [each.name for each in coding.coded]
        unfamiliar = np.zeros((len(rows.x), len(coding.covariates)), dtype=bool)
        for column, (name, span) in enumerate(coding.spans.items()):
            if name in coded:
                unfamiliar[:, column] = rows.codes[:, coded.index(name)] == 0
            else:
                # The last column is the gap flag if there is one, and that is empty only when the
                # whole covariate is absent.
                unfamiliar[:, column] = rows.gaps[:, span.stop - 1]
        return unfamiliar

    def _centre(self, rows: Encoded) -> tuple[np.ndarray, float]:
        """The means on the blend's scale, and the variance that the slopes give the rows' gaps."""
        query = self.encoded_query(rows, None)
        mean = self.mean(replace(query, gap=0 * query.gap))
        linear = float((query.gap + query.familiar_gap).mean())
        return self.calibration.scale.forward(mean).numpy(), linear

    @cached_property
    def _reference(self) -> tuple[Encoded, np.ndarray]:
        rows = self.known.take(np.arange(0, len(self.y), -(-len(self.y) // REFERENCE_ROWS)))
        return rows, self._centre(rows)[0]

    @cached_property
    def _gap_costs(self) -> dict[int, float]:
        return {}

    def _nonlinear_gap_cost(self, column: int) -> float:
        """For a covariate: how much further than its slope says the mean moves without it."""
        if column not in self._gap_costs:
            coding, (rows, whole) = self.encoding.coding, self._reference
            covariate = coding.covariates[column]
            blanked = replace(rows, gaps=rows.gaps.copy(), codes=rows.codes.copy())
            blanked.gaps[:, coding.spans[covariate.name]] = True
            blanked.codes[:, [each is covariate for each in coding.coded]] = 0
            moved, linear = self._centre(blanked)
            self._gap_costs[column] = max(0.0, float(np.mean((moved - whole) ** 2)) - linear)
        return self._gap_costs[column]

    def support(self, query: Query) -> Tensor:
        return support_at(torch.tensor(self.tree.query(array(query.points.place))[0]), self.reach)

    def groups(self, query: Query, size: int = GROUP) -> list[np.ndarray]:
        """Places that lie together, and so share their samples' work."""
        return compact_groups(
            array(query.points.place), size * (16 if self.device.type == "cuda" else 1)
        )

    def evidence(self, query: Query, shaped: bool = True) -> Evidence:
        if len(groups := self.groups(query)) == 1:
            return self._evidence(query, shaped)
        parts = side_by_side(lambda rows: self._evidence(query[rows], shaped), groups)
        return Evidence.joined(list(parts)).take(np.concatenate(groups).argsort())

    @torch.no_grad()
    def _evidence(self, query: Query, shaped: bool) -> Evidence:
        calibration, support = self.calibration, self.support(query)
        shares = calibration.local(torch.tensor(calibration.shares), support)
        asked = (
            shares + calibration.local(torch.tensor(calibration.shares), support, everyone=True) > 0
        )
        means, sds, shape = torch.zeros_like(shares), torch.ones_like(shares), None
        for column, predictor in enumerate(self.predictors):
            rows = asked[:, column].nonzero()[:, 0]
            if len(rows):
                estimate = predictor.estimate(query.points[rows.numpy()])
                means[rows, column], sds[rows, column] = estimate.mean.cpu(), estimate.sd.cpu()
                if shaped and "mixture" in estimate.details and shape is None:
                    shape = SCORES.float().repeat(len(query), 1)
                    shape.index_copy_(0, rows, self._shape(estimate))
        means = (
            means.clamp(calibration.bounds.low, calibration.bounds.high)
            if len(self.members) > 1
            else means
        )
        blended = (shares * means).sum(1)
        if self.settings.distribution == "none":
            sds = torch.full_like(sds, calibration.scale.spread)
        else:
            sds = sds / torch.stack([member.scale.slope(blended) for member in self.members], 1)
        keys = row_keys(array(torch.cat([query.points.place, query.points.x], 1)))
        return Evidence(
            means,
            sds,
            shares,
            asked,
            support,
            shape,
            query.gap,
            query.familiar_gap,
            query.exposure,
            keys,
        )

    def _shape(self, estimate: Estimate) -> Tensor:
        def of(mixture: Tensor) -> Tensor:
            return standardised(Mixture(*mixture.unbind(1)).quantiles(SCORES))

        if self.diffusion:
            return self.diffusion.shape(estimate.details["context"]).float().cpu()
        return by_rows(of, estimate.details["mixture"]).float().cpu()

    def mean(self, query: Query) -> Tensor:
        """For counts, the rate."""
        return self.calibration.mean(self.evidence(query, shaped=False))

    def distribution(self, query: Query) -> Distribution:
        return self.calibration.distribution(self.evidence(query, self.is_shaped))

    def influence(self, query: Query) -> sparse.csr_array:
        """(queries, samples): the change in the mean for a unit change in each sample's value,
        with the learned parameters held as they are."""
        evidence, bounds = self.evidence(query, shaped=False), self.calibration.bounds
        means = evidence.means.requires_grad_()
        with torch.enable_grad():
            (slopes,) = torch.autograd.grad(self.calibration.mean(evidence).sum(), means)
        slopes = slopes * ((means != bounds.low) & (means != bounds.high))
        total = sparse.csr_array((len(query), len(self.y)))
        with torch.no_grad():
            for predictor, slope in zip(self.predictors, slopes.T, strict=True):
                if slope.any():
                    total = (
                        total
                        + self.matrix(predictor.influence(query.points)) * slope.numpy()[:, None]
                    )
        return sparse.csr_array(total)

    def matrix(self, links: Links) -> sparse.csr_array:
        count, width = links.index.shape
        entries = (np.repeat(np.arange(count), width), array(links.index).ravel())
        return sparse.csr_array(
            (array(links.value.double()).ravel(), entries), (count, len(self.y))
        )
