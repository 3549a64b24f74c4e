"""Nested dataclasses and arrays as JSON plus a list of plain arrays. No pickle.

Only classes marked `@storable` can be rebuilt, so decoding runs no code from the data.
"""

from __future__ import annotations

from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=type)
_CLASSES: dict[str, type] = {}


def storable(cls: T) -> T:
    """Allow a dataclass in model files. Its name and fields become part of the format."""
    _CLASSES[cls.__name__] = cls
    return cls


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """A JSON-ready tree; arrays are appended to `arrays` and referred to by position."""
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"text": value.tolist()}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, (list, tuple)):
        return [encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: encode(item, arrays) for key, item in value.items()}}
    if type(value).__name__ in _CLASSES:
        state = {each.name: encode(getattr(value, each.name), arrays) for each in fields(value)}
        return {"class": type(value).__name__, "fields": state}
    return value


def decode(tree: Any, arrays: Any) -> Any:
    if isinstance(tree, list):
        return [decode(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "text" in tree:
        return np.array(tree["text"], dtype=object)
    if "dict" in tree:
        return {key: decode(item, arrays) for key, item in tree["dict"].items()}
    state = {name: decode(item, arrays) for name, item in tree["fields"].items()}
    return _CLASSES[tree["class"]](**state)
