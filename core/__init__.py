"""The model: arrays in, arrays out, no QGIS. Importing this package does not import torch."""

from typing import TYPE_CHECKING, Any

from .errors import GnnwrError, InputError, ModelFileError
from .settings import Settings

if TYPE_CHECKING:
    from .estimator import DeepGNNWR

__all__ = ["DeepGNNWR", "GnnwrError", "InputError", "ModelFileError", "Settings"]


def __getattr__(name: str) -> Any:
    if name == "DeepGNNWR":
        from .estimator import DeepGNNWR

        return DeepGNNWR
    raise AttributeError(name)
