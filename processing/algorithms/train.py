from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFileDestination,
    QgsWkbTypes,
)

from ..algorithm import Algorithm
from ..reading.map_cells import default_cells
from ..reading.model import MODEL_FILTER
from ..reading.training import TrainingInputs
from ..run import Run
from ..text import tr
from ..writing import evaluation


class Train(Algorithm):
    """Learns to predict a field from its location and covariates, and saves the model.

    Only the layer and the target are needed. MAP_RMSE is the error to expect over the default map.
    The other scores come from rows that training held out at random, so they hold among the
    samples; use 'Validate' to test predictions into unsampled areas or later times.
    """

    title, section = "Train a model", "train"

    def declare(self) -> None:
        TrainingInputs.declare(self)
        self.add(
            QgsProcessingParameterFileDestination("MODEL", "Model", MODEL_FILTER),
            "The model file. It holds the training locations and values: share it only as you "
            "would share them.",
        )
        self.addOutput(QgsProcessingOutputNumber("MAP_RMSE", tr("The RMSE to expect over the map")))
        evaluation.declare(self, all_rivals=False, by_default=False)

    def take_inputs(self, run: Run) -> None:
        self.inputs = TrainingInputs(run)

    def compute(self, run: Run) -> None:
        model = run.results["MODEL"] = run.get("FileOutput", "MODEL")
        files = {"path": run.staged(model), "report": evaluation.stage_report(run)}
        run.warm_up()
        arguments, ids, _ = self.inputs.read(run, run.progress.part(0, 0.05))
        progress = run.progress.part(0.05, 0.95)
        if QgsWkbTypes.geometryType(self.inputs.source.wkbType()) == Qgis.GeometryType.Point:
            arguments["cells"] = default_cells(
                run, self.inputs, arguments["table"], arguments["origin"]
            )
        answer = run.call(
            "train", progress, importance=run.given("IMPORTANCE"), **files, **arguments
        )
        shares = ", ".join(
            f"{name} {share:.0%}" for name, share in answer["description"].shares.items()
        )
        run.feedback.pushInfo(f"The blend: {shares}.")
        evaluation.write(run, self.inputs.source, ids, answer)
        description = answer["description"]
        if "rmse" in description.scores:
            run.results["MAP_RMSE"] = description.map_rmse or description.scores["rmse"]
            run.feedback.pushInfo(description.map_error)
        run.feedback.pushInfo(f"The model file {model} holds the training locations and values.")
