from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsGeometry,
    QgsPoint,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterNumber,
)

from ...core import limits
from ...core.data.synthetic import CASES, TARGET, example
from ..algorithm import Algorithm
from ..options import INTEGER, add_option
from ..reading.coordinates import Crs
from ..reading.features import BATCH
from ..run import Run
from ..text import tr
from ..writing.loading import present
from ..writing.styles import Graded
from ..writing.vectors import NUMBER, WHOLE, Sink, make_fields

CRS, CORNER = "EPSG:32630", (495_000, 5_100_000)  # open sea, so that nobody takes it for a survey


class ExampleData(Algorithm):
    """Makes a point layer for which the truth is known, after the paper's synthetic experiments.

    The target is 'value' and the covariates are x1 and x2. Fields that start with true_, and
    'region', hold the truth: compare with them, but do not train on them.
    """

    title, section = "Example data", "setup"

    def declare(self) -> None:
        self.add(
            QgsProcessingParameterEnum(
                "CASE", "Case", [tr(label) for label, _ in CASES.values()], False, 0
            ),
            "Which pattern the data follow.",
        )
        self.add(
            QgsProcessingParameterNumber(
                "SIZE", "Number of points", INTEGER, 1000, False, 1, limits.ROWS
            ),
            "They lie at random on a square of 10 km.",
        )
        add_option(self, "seed")
        self.add(
            QgsProcessingParameterFeatureSink(
                "OUTPUT", "Example data", Qgis.ProcessingSourceType.VectorPoint
            ),
            "The points.",
        )

    def compute(self, run: Run) -> None:
        case, size = list(CASES)[run.get("Enum", "CASE")], run.get("Int", "SIZE")
        data = example(case, size, run.get("Int", "SEED"))
        fields = make_fields(
            {
                name: WHOLE if values.dtype.kind == "i" else NUMBER
                for name, values in data.columns.items()
            }
        )
        sink = Sink(run, "OUTPUT", fields, Qgis.WkbType.Point, Crs(CRS))
        for start in range(0, size, BATCH):
            run.progress.done(start / size)
            part = slice(start, start + BATCH)
            rows = zip(*(values[part].tolist() for values in data.columns.values()), strict=True)
            sink.add_rows(
                rows,
                (QgsGeometry(QgsPoint(x, y)) for x, y in (data.coords[part] + CORNER).tolist()),
            )
        present(run, "OUTPUT", tr(CASES[case][0]), Graded("mean", TARGET))
