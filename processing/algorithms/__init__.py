"""One file for each algorithm. To add one, subclass `Algorithm` and list it here."""

from .attention import Attention
from .coefficients import Coefficients
from .contributions import Contributions
from .curves import Curves
from .exampledata import ExampleData
from .explain import Explain
from .install import Install
from .predict import Predict
from .predictraster import PredictRaster
from .report import Report
from .sampling import Sampling
from .selfcheck import SelfCheck
from .simulate import Simulate
from .train import Train
from .validate import Validate
from .zones import Zones

ALGORITHMS = (
    Train,
    Validate,
    Predict,
    PredictRaster,
    Simulate,
    Attention,
    Coefficients,
    Contributions,
    Curves,
    Explain,
    Report,
    Sampling,
    Zones,
    ExampleData,
    Install,
    SelfCheck,
)
