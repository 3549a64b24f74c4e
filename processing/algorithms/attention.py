from __future__ import annotations

import numpy as np
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
)

from ...core import limits
from ...core.progress import Progress
from ..algorithm import Algorithm
from ..options import INTEGER
from ..reading.coordinates import turns_towards
from ..reading.datums import line_geometry
from ..reading.features import batches, points_of
from ..reading.model import ModelInputs, Places
from ..run import Run
from ..text import tr
from ..writing import styles
from ..writing.loading import present
from ..writing.vectors import NUMBER, WHOLE, Sink, cells, make_fields

FIELDS = {
    "query_id": WHOLE,
    "sample_id": WHOLE,
    "weight": NUMBER,
    "influence": NUMBER,
    "distance": NUMBER,
    "value": NUMBER,
}


def _spread_out(features: list[QgsFeature], count: int) -> list[QgsFeature]:
    """Features near the centres of clusters, which start as far apart as they can be."""
    points = points_of(features)
    located = np.flatnonzero(np.isfinite(points).all(1))
    if len(located) <= count:
        return features
    points = points[located]

    def middle(rows: np.ndarray) -> int:
        return int(rows[np.linalg.norm(points[rows] - points[rows].mean(0), axis=1).argmin()])

    chosen, nearest = [middle(np.arange(len(points)))], np.full(len(points), np.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(nearest.argmax()))
    for _ in range(3):
        cluster = np.argmin([np.linalg.norm(points - points[each], axis=1) for each in chosen], 0)
        chosen = [middle(np.flatnonzero(cluster == each)) for each in np.unique(cluster)]
    return [features[index] for index in located[np.unique(chosen)]]


class Attention(Algorithm):
    """Draws a line from each place to each sample that its prediction draws on.

    'weight' is the network's softmax, and sums to 1 for each place. 'influence' is the change in
    the predicted mean for a unit change in the sample's value, through the whole blend; a sample
    that only the other members use has weight 0. 'query_id' and 'sample_id' are feature ids,
    'distance' is in metres, and 'value' is the sample's target.
    """

    title, section = "Attention weights", "explain"

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        self.add(
            QgsProcessingParameterFeatureSource(
                "INPUT", "Places", [Qgis.ProcessingSourceType.VectorAnyGeometry]
            ),
            "The places to ask about. Its fields supply the covariates of the same names.",
        )
        ModelInputs.declare_covariates(self)
        self.add(
            QgsProcessingParameterNumber(
                "MOST_PLACES", "At most this many places", INTEGER, optional=True, minValue=0
            ),
            "Keeps the map readable by taking only a few places, spread over the layer. By "
            "default all are taken.",
        )
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT", "Attention", Qgis.ProcessingSourceType.VectorLine
            ),
            "The lines.",
        )

    def take_inputs(self, run: Run) -> None:
        self.places = Places(ModelInputs(run), run.source("INPUT"), run.progress)

    def compute(self, run: Run) -> None:
        source, most = self.places.source, int(run.number("MOST_PLACES") or 0)
        limits.check(
            most or source.featureCount(),
            limits.ATTENTION_PLACES,
            "places",
            "Select fewer, or set 'At most this many places'.",
        )
        sink = Sink(run, "OUTPUT", make_fields(FIELDS), Qgis.WkbType.LineString, self.places.crs)
        if most:
            shortlist = [
                f
                for batch, _ in batches(source, run.progress.part(0, 0.5))
                for f in batch[:: max(1, source.featureCount() // (200 * most))]
            ]
            self._link(run, sink, _spread_out(shortlist, most), run.progress.part(0.5, 1))
        else:
            for features, progress in batches(source, run.progress, 1000):
                self._link(run, sink, features, progress)
        present(
            run,
            "OUTPUT",
            tr("{}: attention").format(self.places.model.description.target),
            styles.links,
        )

    def _link(self, run: Run, sink: Sink, features: list[QgsFeature], progress: Progress) -> None:
        model, crs = self.places.model, self.places.crs
        table, points = self.places.table(features, progress.part(0, 0.05))
        links = model.ask(
            run, "attention", progress.part(0.05, 0.7), table=table, device=model.device
        )
        if not links:
            return
        links["query_id"] = np.array([feature.id() for feature in features])[links["place"]]
        starts, ends = points[links["place"]], model.frame.out_of(links["coords"], crs)
        if crs.isGeographic():
            ends[:, 0] += turns_towards(ends[:, 0], starts[:, 0])  # the short way across 180°
        rows = zip(
            *(cells(links[name], kind == WHOLE) for name, kind in FIELDS.items()), strict=True
        )
        sink.add_rows(rows, map(line_geometry, np.stack([starts, ends], 1)))
