"""The model: arrays in, arrays out, no QGIS. Importing this package does not import torch."""

from typing import TYPE_CHECKING, Any

from .errors import GnnwrError, InputError, ModelFileError
from .settings import Settings

if TYPE_CHECKING:
    from .analysis.zoning import zones
    from .estimator import DeepGNNWR

__all__ = ["DeepGNNWR", "GnnwrError", "InputError", "ModelFileError", "Settings", "zones"]


def __getattr__(name: str) -> Any:
    if name == "DeepGNNWR":
        from .estimator import DeepGNNWR

        return DeepGNNWR
    if name == "zones":
        from .analysis.zoning import zones

        return zones
    raise AttributeError(name)
