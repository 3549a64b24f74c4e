"""Opens the files of release 0.1.0. Nothing outside this folder knows of their format."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ...settings import Settings
from ..description import Description, Origin

if TYPE_CHECKING:
    from ...ensemble.model import Model


def _read(tree: Any, arrays: Any) -> Any:
    """Each object becomes a namespace of its fields, with its class's name as `kind`."""
    if isinstance(tree, list):
        return [_read(item, arrays) for item in tree]
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    items = {
        key: _read(item, arrays)
        for key, item in tree["dict" if "dict" in tree else "fields"].items()
    }
    if tree.get("class") == "Settings":
        return Settings(**items)
    return SimpleNamespace(kind=tree["class"], **items) if "class" in tree else items


def fields_of(old: SimpleNamespace, *dropped: str) -> dict[str, Any]:
    return {name: value for name, value in vars(old).items() if name not in ("kind", *dropped)}


def upgraded_description(tree: Any) -> Description:
    old = _read(tree, [])
    return Description(
        **fields_of(old, "family", "origin"),
        kind_name=old.settings.distribution,
        origin=Origin(**fields_of(old.origin)),
    )


def upgraded_model(tree: Any, arrays: Any) -> Model:
    from .model import upgraded  # it needs torch

    return upgraded(_read(tree, arrays))
