from __future__ import annotations

import numpy as np
from qgis.core import (
    Qgis,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
)
from qgis.PyQt.QtCore import QMetaType

from ...core import limits
from ...core.labels import are_codes
from ...core.progress import Progress
from ..algorithm import Algorithm
from ..options import INTEGER
from ..reading import spots
from ..reading.area import Area, check_covariates
from ..reading.coordinates import turns_towards
from ..reading.datums import line_geometry
from ..reading.features import batches
from ..reading.model import ModelInputs, Places
from ..reading.sample_fields import SampleFields
from ..run import Run
from ..text import tr
from ..writing import attention_styles
from ..writing.loading import present
from ..writing.vectors import NUMBER, TEXT, WHOLE, Sink, cells, make_fields

FIELDS = {
    "query_id": WHOLE,
    "sample_id": WHOLE,
    "weight": NUMBER,
    "influence": NUMBER,
    "distance": NUMBER,
    "value": NUMBER,
    "attention": NUMBER,
    "rank": WHOLE,
    "reason": TEXT,
}
SAMPLE_FIELDS = {"sample_id": WHOLE, "weight": NUMBER, "value": NUMBER}
MAP_PLACES = 9  # whose links do not yet run into each other
# The places that stand for a whole map: a few for each sample, within what takes seconds.
SPOTS_PER_SAMPLE, SPOTS = 6, (1000, 4000)


class Attention(Algorithm):
    """Draws a line from each place to each sample that its prediction draws on.

    'weight' is the sample's share in the whole model's prediction, and 'attention' is the
    network's softmax, or GWR's kernel. Each sums to 1 for a place. 'influence' is the change in
    the predicted mean for a unit change in the sample's value. 'reason' says whether the sample
    counts for being near, for being alike in its covariates, or, pulling the other way, for being
    unlike. 'rank' is 1 for the heaviest, and the style draws only the first five. 'query_id' and
    'sample_id' are feature ids, 'distance' is in metres, and 'value' is the sample's target.

    Without a layer of places, it takes a few cells of the map that 'Predict rasters' would make.
    """

    title, section = "Attention weights", "explain"

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        self.add(
            QgsProcessingParameterFeatureSource(
                "INPUT", "Places", [Qgis.ProcessingSourceType.VectorAnyGeometry], optional=True
            ),
            "The places to ask about. Its fields supply the covariates of the same names. Leave "
            "it empty for places inside the map that the rasters, the extent and the mask give.",
        )
        ModelInputs.declare_covariates(self)
        self.add(
            QgsProcessingParameterNumber(
                "MOST_PLACES", "At most this many places", INTEGER, optional=True, minValue=0
            ),
            "Keeps the map readable by taking only a few places, spread out. By default all of a "
            "layer's are taken, or nine of a map's.",
        )
        SampleFields.declare(self)
        Area.declare(self)
        self.removeParameter("SCHEDULER")  # a few places need no cluster
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT", "Attention", Qgis.ProcessingSourceType.VectorLine
            ),
            "The lines.",
        )
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT_SAMPLES",
                "Samples by weight",
                Qgis.ProcessingSourceType.VectorPoint,
                None,
                True,
                False,
            ),
            "The samples, each with its mean 'weight' over all the places or the whole map.",
        )

    def take_inputs(self, run: Run) -> None:
        self.model, source = ModelInputs(run), run.source("INPUT")
        self.copied = SampleFields(run, self.model)
        self.places = None if source is None else Places(self.model, source, run.progress)
        if self.places:
            self.crs = self.places.crs
        else:
            self.area = Area(run, self.model)
            self.crs = self.area.grid.crs

    def compute(self, run: Run) -> None:
        places, target = self.places, self.model.description.target
        most = int(run.number("MOST_PLACES") or (0 if places else MAP_PLACES))
        limits.check(
            places.source.featureCount() if places and not most else most,
            limits.ATTENTION_PLACES,
            "places",
            "Select fewer, or set 'At most this many places'.",
        )
        lines = self._sink(run, "OUTPUT", FIELDS, Qgis.WkbType.LineString)
        wants_samples = run.given("OUTPUT_SAMPLES")
        spread, linking, weighing = (
            run.progress.part(*ends)
            for ends in ((0, 0.1), (0.1, 0.5 if wants_samples else 1), (0.5, 1))
        )
        some = self._spots(run, most, spread) if most or wants_samples else None
        if some and most:
            self._link(run, lines, some.take(spots.spread_out(some.points, most)), linking)
        elif places:
            for features, progress in batches(places.source, linking, 1000):
                table, points = places.table(features, progress.part(0, 0.05))
                ids = np.array([feature.id() for feature in features])
                self._link(run, lines, spots.Spots(ids, points, table), progress.part(0.05, 1))
        present(run, "OUTPUT", tr("{}: attention").format(target), attention_styles.links)
        if some and wants_samples:
            self._weigh(run, some, weighing)
            title = tr("{}: samples by weight").format(target)
            present(run, "OUTPUT_SAMPLES", title, attention_styles.samples)

    def _spots(self, run: Run, most: int, progress: Progress) -> spots.Spots:
        count = int(max(np.clip(SPOTS_PER_SAMPLE * self.model.description.rows, *SPOTS), 2 * most))
        if self.places:
            return spots.of_layer(self.places, count, progress)
        check_covariates(self.model, run)
        return spots.of_map(self.model, self.area, count, progress)

    def _typed(self, own: dict[str, QMetaType.Type]) -> dict[str, QMetaType.Type]:
        """The value of a target of words is its word."""
        return own if are_codes(self.model.description.labels) else own | {"value": TEXT}

    def _sink(
        self, run: Run, name: str, own: dict[str, QMetaType.Type], geometry: Qgis.WkbType
    ) -> Sink:
        return Sink(run, name, self.copied.after(make_fields(self._typed(own))), geometry, self.crs)

    def _rows(self, found: dict[str, np.ndarray], own: dict[str, QMetaType.Type]) -> zip:
        if labels := self.model.description.labels:
            values = np.array(labels, dtype=float if are_codes(labels) else object)
            found = found | {"value": values[found["value"].astype(int)]}
        columns = (
            found[name].tolist() if kind == TEXT else cells(found[name], kind == WHOLE)
            for name, kind in self._typed(own).items()
        )
        return zip(*columns, *self.copied.cells(found["sample_id"], found["coords"]), strict=True)

    def _ask(
        self, run: Run, job: str, some: spots.Spots, progress: Progress
    ) -> dict[str, np.ndarray]:
        part = progress.part(0, 0.7)
        return self.model.ask(run, job, part, table=some.table, device=self.model.device)

    def _link(self, run: Run, sink: Sink, some: spots.Spots, progress: Progress) -> None:
        if not (links := self._ask(run, "attention", some, progress)):
            return
        links["query_id"] = some.ids[links["place"]]
        starts, ends = (
            some.points[links["place"]],
            self.model.frame.out_of(links["coords"], self.crs),
        )
        if self.crs.isGeographic():
            ends[:, 0] += turns_towards(ends[:, 0], starts[:, 0])  # the short way across 180°
        sink.add_rows(self._rows(links, FIELDS), map(line_geometry, np.stack([starts, ends], 1)))

    def _weigh(self, run: Run, some: spots.Spots, progress: Progress) -> None:
        sink = self._sink(run, "OUTPUT_SAMPLES", SAMPLE_FIELDS, Qgis.WkbType.Point)
        samples = self._ask(run, "leaning", some, progress)
        points = self.model.frame.out_of(samples["coords"], self.crs).tolist()
        shapes = (QgsGeometry.fromPointXY(QgsPointXY(x, y)) for x, y in points)
        sink.add_rows(self._rows(samples, SAMPLE_FIELDS), shapes)
