from __future__ import annotations

from qgis.core import Qgis, QgsProcessingParameterFeatureSink

from ...core.storage.model_file import read_description
from ..algorithm import Algorithm
from ..reading.coordinates import Crs
from ..reading.model import ModelInputs
from ..run import Run
from ..writing.vectors import NUMBER, TEXT, Sink, make_fields

FIELDS = {"covariate": TEXT, "value": NUMBER, "class": TEXT, "effect": NUMBER, "margin": NUMBER}


class Curves(Algorithm):
    """Gives how the mean prediction moves as one covariate changes and all else stays.

    Each row is a 'covariate' at one 'value' or 'class'. 'effect' is in the target's units, relative
    to the curve's mean, and 'margin' is half of its 95% band. The curves describe the model, and do
    not show causes.
    """

    title, section = "Effect curves", "explain"

    def declare(self) -> None:
        ModelInputs.declare_model(self)
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", "Curves", Qgis.ProcessingSourceType.Vector),
            "A table of the curves' points.",
        )

    def compute(self, run: Run) -> None:
        read_description(path := run.get("File", "MODEL"))  # refuses a wrong file at once
        sink = Sink(run, "OUTPUT", make_fields(FIELDS), Qgis.WkbType.NoGeometry, Crs())
        for name, curve in run.call("curves", run.progress, path=path).items():
            points = zip(*(curve[key].tolist() for key in ("at", "effect", "margin")), strict=True)
            sink.add_rows(
                [name, *((None, at) if isinstance(at, str) else (at, None)), effect, margin]
                for at, effect, margin in points
            )
