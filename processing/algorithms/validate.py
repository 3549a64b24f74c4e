from __future__ import annotations

from qgis.core import (
    QgsProcessingOutputNumber,
    QgsProcessingParameterEnum,
    QgsProcessingParameterField,
    QgsProcessingParameterNumber,
)

from ...core.analysis.ratios import MEASURES
from ...core.data.schemes import MOST_FOLDS, SCHEMES, Scheme
from ...core.errors import InputError
from ..algorithm import Algorithm
from ..options import DOUBLE, INTEGER
from ..reading.features import find_field
from ..reading.training import TrainingInputs
from ..run import Run
from ..text import tr
from ..writing import evaluation


class Validate(Algorithm):
    """Cross-validates the model beside OLS, GWR, kriging and a random forest, on the same folds.

    Classes are set beside logistic regression, indicator kriging and a forest.

    Choose folds that resemble the use: random for filling in between samples, spatial blocks for
    unsampled areas, groups for new stations or districts, and forward in time for forecasts.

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
            "How the rows are divided. The last three need a fold field.",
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
        for name, (label, _, _) in MEASURES.items():
            self.addOutput(QgsProcessingOutputNumber(name, tr(label)))
        evaluation.declare(self, all_rivals=True, by_default=True)

    def take_inputs(self, run: Run) -> None:
        self.inputs = inputs = TrainingInputs(run)
        name, field = list(SCHEMES)[run.get("Enum", "SCHEME")], run.get("String", "FOLD_FIELD")
        if field and name in ("random", "blocks"):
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
        progress = run.progress.part(0.02, 0.95)
        answer = run.call(
            "validate", progress, report=report, scheme=self.scheme, fold_values=values, **arguments
        )
        evaluation.write(run, self.inputs.source, ids, answer)
