"""The `.gnnwr` file: a zip of JSON and NumPy arrays. docs/model-file.md gives the format."""

from __future__ import annotations

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import limits
from ..codec import stored
from ..errors import GnnwrError, ModelFileError
from ..kinds import KINDS
from ..recipes import RECIPES
from .atomic import replacing
from .description import Description
from .format_1 import upgraded_description, upgraded_model
from .held_out import HeldOut

if TYPE_CHECKING:
    from ..ensemble.model import Model

KIND, VERSION = "deep-gnnwr-model", 2
# Parsed JSON takes some fifteen times its size. QGIS itself reads the header, so that one is tight.
MOST_BYTES = {"header.json": 2**22, "held_out.json": 2**22, "model.json": 2**26}
PathLike = str | os.PathLike[str]


def save(
    path: PathLike, model: Model, description: Description, held_out: HeldOut | None = None
) -> None:
    arrays: list[np.ndarray] = []
    header = {"kind": KIND, "version": VERSION, "description": stored.encode(description, arrays)}
    documents = {"header.json": header, "model.json": stored.encode(model, arrays)}
    if held_out:
        documents["held_out.json"] = stored.encode(held_out, arrays)
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, document in documents.items():
            archive.writestr(zipfile.ZipInfo(name), json.dumps(document))
        for number, values in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as entry:
                np.save(entry, values, allow_pickle=False)


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[zipfile.ZipFile, Any]]:
    try:
        with open(path, "rb") as file:
            if file.read(2) != b"PK":
                raise ModelFileError(f"{path} is not a Deep GNNWR model file.")
            with zipfile.ZipFile(file) as archive:
                yield archive, _header(path, archive)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelFileError(f"Cannot open the model file {path}: {error.strerror}.") from error
    except GnnwrError:
        raise
    except Exception as error:
        raise ModelFileError(
            f"The model file {path} is damaged or cut off. Train the model again."
        ) from error


def _header(path: PathLike, archive: zipfile.ZipFile) -> Any:
    entries = archive.infolist()
    swollen = any(entry.file_size > MOST_BYTES.get(entry.filename, np.inf) for entry in entries)
    if swollen or sum(entry.file_size for entry in entries) > limits.MODEL_BYTES:
        raise ModelFileError(f"{path} unpacks to more than the limit for a model file.")
    header = json.loads(archive.read("header.json")) if "header.json" in archive.namelist() else {}
    if header.get("kind") != KIND:
        raise ModelFileError(f"{path} is not a Deep GNNWR model file.")
    if header["version"] > VERSION:
        raise ModelFileError(
            f"{path} was saved by a newer Deep GNNWR (format {header['version']}; this one reads "
            f"up to {VERSION}). Upgrade the plugin."
        )
    return header


def _description(header: Any) -> Description:
    tree = header["description"]
    return upgraded_description(tree) if header["version"] == 1 else stored.decode(tree, [])


def read_description(path: PathLike) -> Description:
    with _opened(path) as (_, header):
        return _description(header)


class _Arrays:
    """Each is read when it is asked for."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive

    def __getitem__(self, number: int) -> np.ndarray:
        with self.archive.open(f"arrays/{number}.npy") as entry:
            return np.lib.format.read_array(entry, allow_pickle=False)


def read_held_out(path: PathLike) -> HeldOut | None:
    """None for a model of format 1."""
    with _opened(path) as (archive, _):
        if "held_out.json" not in archive.namelist():
            return None
        return stored.decode(json.loads(archive.read("held_out.json")), _Arrays(archive))


def _check_numbers(tree: Any) -> None:
    """Of an encoded model. Only a limit may be infinite, and nothing is NaN."""
    if isinstance(tree, (float, np.ndarray)) and not np.isfinite(tree).all():
        raise ValueError("a number is not finite")
    if isinstance(tree, dict) and tree["tag"] == "bounds":
        if not tree["low"] <= tree["high"]:
            raise ValueError("the limits are out of order")
    elif isinstance(tree, dict):
        _check_numbers(list(tree["items"].values() if tree["tag"] == "map" else tree.values()))
    elif isinstance(tree, list):
        for item in tree:
            _check_numbers(item)


def register_classes() -> None:
    """Imports everything that a model can hold. That brings torch, so QGIS must never call it."""
    from .. import members, targets
    from ..ensemble import model, voting  # noqa: F401

    for kind in KINDS:
        targets.target_class(kind)
    for name in {"network"}.union(*(recipe.learners for recipe in RECIPES.values())):
        for package in {kind.learners for kind in KINDS.values()}:
            if members.has_learner(name, package):
                members.learner(name, package)


def load(path: PathLike) -> tuple[Model, Description]:
    register_classes()
    with _opened(path) as (archive, header):
        if archive.testzip():
            raise zipfile.BadZipFile
        count = sum(name.startswith("arrays/") for name in archive.namelist())
        arrays = [_Arrays(archive)[number] for number in range(count)]
        read = upgraded_model if header["version"] == 1 else stored.decode
        model = read(json.loads(archive.read("model.json")), arrays)
        held: list[np.ndarray] = []
        _check_numbers([stored.encode(model, held), held])
        return model, _description(header)
