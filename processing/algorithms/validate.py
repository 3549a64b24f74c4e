from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsProcessingOutputNumber,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterNumber,
)

from ...core.analysis.ratios import MEASURES
from ...core.data.schemes import MOST_FOLDS, SCHEMES, Scheme
from ...core.errors import InputError
from ..algorithm import Algorithm
from ..options import DOUBLE, INTEGER
from ..reading.features import find_field
from ..reading.map_cells import cells_inside, default_cells
from ..reading.training import TrainingInputs
from ..run import Run
from ..text import tr
from ..writing import evaluation


class Validate(Algorithm):
    """Cross-validates the model beside OLS, GWR, kriging and a random forest, on the same folds.

    Classes are set beside logistic regression, indicator kriging and a forest.

    Choose folds that resemble the use: matching a map area for a map, random for filling in between
    samples, spatial blocks for unsampled areas, groups for new stations or districts, and forward
    in time for forecasts. Rows that nearly share a place stay together, unless a field
    divides them.

    For a target that is always positive, such as a price, the results include the assessors' ratio
    study: MEDIAN_RATIO, COD, PRD and PRB.
    """

    title, section = "Validate", "train"

    def declare(self) -> None:
        TrainingInputs.declare(self)
        self.add(
            QgsProcessingParameterEnum(
                "SCHEME", "Folds", [tr(label) for label in SCHEMES.values()], False, 0
            ),
            "How the rows are divided. Grouped, forward and given folds need a fold field.",
        )
        self.add(
            QgsProcessingParameterNumber(
                "FOLDS", "Number of folds", INTEGER, 5, False, 2, MOST_FOLDS
            ),
            "The model is trained once for each fold. Folds given by a field set their own number.",
        )
        self.add(
            QgsProcessingParameterField("FOLD_FIELD", "Fold field", None, "INPUT", optional=True),
            "The group, the date or the fold of each row. With given folds, a row whose cell is "
            "empty is only trained on.",
        )
        self.add(
            QgsProcessingParameterNumber(
                "BLOCK_SIZE", "Block size in metres", DOUBLE, optional=True, minValue=0
            ),
            "For spatial blocks. By default there are about four blocks for each fold.",
            advanced=True,
        )
        self.add(
            QgsProcessingParameterFeatureSource(
                "MAP_AREA", "Map area", [Qgis.ProcessingSourceType.VectorPolygon], optional=True
            ),
            "For folds that match a map area. By default it is where the rasters overlap or, with "
            "none, the samples and a small margin.",
        )
        for name, (label, _, _) in MEASURES.items():
            self.addOutput(QgsProcessingOutputNumber(name, tr(label)))
        evaluation.declare(self, all_rivals=True, by_default=True)

    def take_inputs(self, run: Run) -> None:
        self.inputs = inputs = TrainingInputs(run)
        name, field = list(SCHEMES)[run.get("Enum", "SCHEME")], run.get("String", "FOLD_FIELD")
        self.area = run.source("MAP_AREA")
        if self.area is not None and name != "map":
            raise InputError(
                f"The folds '{SCHEMES[name]}' would ignore the map area. Choose "
                f"'{SCHEMES['map']}', or clear it."
            )
        if field and name in ("random", "blocks", "map"):
            raise InputError(
                f"The folds '{SCHEMES[name]}' would ignore the fold field. Choose folds that use "
                "it, or clear it."
            )
        field = (
            find_field(inputs.source, field)
            if field
            else inputs.extras.get("time", "") * (name == "forward")
        )
        self.scheme = Scheme(name, run.get("Int", "FOLDS"), field, run.number("BLOCK_SIZE") or 0)

    def compute(self, run: Run) -> None:
        report = evaluation.stage_report(run)
        run.warm_up()
        arguments, ids, values = self.inputs.read(
            run, run.progress.part(0, 0.02), also=self.scheme.field
        )
        if self.area is not None:
            self.scheme.cells = cells_inside(run, self.area, arguments["origin"]).coords
        elif self.scheme.name == "map":
            self.scheme.cells = default_cells(
                run, self.inputs, arguments["table"], arguments["origin"]
            ).coords
        if self.scheme.cells is not None and not len(self.scheme.cells):
            raise InputError("The map area is empty. Check its CRS, and that the rasters overlap.")
        progress = run.progress.part(0.02, 0.95)
        answer = run.call(
            "validate", progress, report=report, scheme=self.scheme, fold_values=values, **arguments
        )
        evaluation.write(run, self.inputs.source, ids, answer)
