from __future__ import annotations

from qgis.core import QgsProcessingParameterFileDestination

from ..algorithm import Algorithm
from ..reading.model import MODEL_FILTER
from ..reading.training import TrainingInputs
from ..run import Run
from ..writing import evaluation


class Train(Algorithm):
    """Learns to predict a field from its location and covariates, and saves the model.

    Only the layer and the target are needed. The scores come from rows that training held out at
    random; use 'Validate' to test predictions into unsampled areas or later times.
    """

    title, section = "Train a model", "train"

    def declare(self) -> None:
        TrainingInputs.declare(self)
        self.add(
            QgsProcessingParameterFileDestination("MODEL", "Model", MODEL_FILTER),
            "The model file. It holds the training locations and values: share it only as you "
            "would share them.",
        )
        evaluation.declare(self, all_rivals=False, by_default=False)

    def take_inputs(self, run: Run) -> None:
        self.inputs = TrainingInputs(run)

    def compute(self, run: Run) -> None:
        model = run.results["MODEL"] = run.get("FileOutput", "MODEL")
        files = {"path": run.staged(model), "report": evaluation.stage_report(run)}
        run.warm_up()
        arguments, ids, _ = self.inputs.read(run, run.progress.part(0, 0.05))
        progress = run.progress.part(0.05, 0.95)
        answer = run.call(
            "train", progress, importance=run.given("IMPORTANCE"), **files, **arguments
        )
        shares = ", ".join(
            f"{name} {share:.0%}" for name, share in answer["description"].shares.items()
        )
        run.feedback.pushInfo(f"The blend: {shares}.")
        evaluation.write(run, self.inputs.source, ids, answer)
        run.feedback.pushInfo(f"The model file {model} holds the training locations and values.")
