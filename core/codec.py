"""Nested dataclasses and arrays as JSON plus a list of plain arrays. No pickle.

Only the classes of a given vocabulary are rebuilt, so decoding runs no code from the data.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=type)


class Vocabulary:
    """The tag under which each class is written, and the key for each of its fields."""

    def __init__(self) -> None:
        self.tags: dict[type, str] = {}
        self.forms: dict[str, tuple[Any, dict[str, str]]] = {}

    def __call__(self, tag: str, keys: str = "") -> Callable[[T], T]:
        """A decorator. `keys` are in the order of the fields; by default, the fields' names."""

        def add(cls: T) -> T:
            names = [each.name for each in fields(cls)]
            self.tags[cls] = tag
            self.forms[tag] = cls, dict(zip(keys.split() or names, names, strict=True))
            return cls

        return add

    def encode(self, value: Any, arrays: list[np.ndarray]) -> Any:
        """A JSON-ready tree; arrays are appended to `arrays` and referred to by position."""
        if hasattr(value, "detach"):  # a tensor, known without importing torch
            value = value.detach().cpu().numpy()
        if isinstance(value, np.ndarray):
            if value.dtype == object:
                return {"tag": "text", "cells": value.tolist()}
            arrays.append(value)
            return {"tag": "array", "number": len(arrays) - 1}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, (list, tuple)):
            return [self.encode(item, arrays) for item in value]
        if isinstance(value, dict):
            return {"tag": "map", "items": {k: self.encode(v, arrays) for k, v in value.items()}}
        if tag := self.tags.get(type(value)):
            names = self.forms[tag][1].items()
            return {"tag": tag} | {k: self.encode(getattr(value, n), arrays) for k, n in names}
        return value

    def decode(self, tree: Any, arrays: Any) -> Any:
        """A class that holds tensors gets its arrays through its method `restored`."""
        if isinstance(tree, list):
            return [self.decode(item, arrays) for item in tree]
        if not isinstance(tree, dict):
            return tree
        match tree["tag"]:
            case "array":
                return arrays[tree["number"]]
            case "text":
                return np.array(tree["cells"], dtype=object)
            case "map":
                return {key: self.decode(item, arrays) for key, item in tree["items"].items()}
        cls, names = self.forms[tree["tag"]]
        state = {names[k]: self.decode(item, arrays) for k, item in tree.items() if k != "tag"}
        return getattr(cls, "restored", cls)(**state)


# What a model file can hold. The tags and keys are its format: see docs/model-file.md.
stored = Vocabulary()
# What a message to or from the worker can hold. Both ends are of one release, so it may change.
sent = Vocabulary()
