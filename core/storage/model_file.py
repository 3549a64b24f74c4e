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
from ..errors import GnnwrError, ModelFileError
from .atomic import replacing
from .codec import decode, encode
from .description import Description

if TYPE_CHECKING:
    from ..model import Model

KIND, VERSION = "deep-gnnwr-model", 1
MOST_JSON_BYTES = 2**28
PathLike = str | os.PathLike[str]


def save(path: PathLike, model: Model, description: Description) -> None:
    arrays: list[np.ndarray] = []
    header = {"kind": KIND, "version": VERSION, "description": encode(description, arrays)}
    documents = {"header.json": header, "model.json": encode(model, arrays)}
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
    text = sum(entry.file_size for entry in entries if entry.filename.endswith(".json"))
    if sum(entry.file_size for entry in entries) > limits.MODEL_BYTES or text > MOST_JSON_BYTES:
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


def read_description(path: PathLike) -> Description:
    with _opened(path) as (_, header):
        return decode(header["description"], [])


def load(path: PathLike) -> tuple[Model, Description]:
    from .. import fitting  # noqa: F401 (registers every class that a model can hold)

    with _opened(path) as (archive, header):
        if archive.testzip():
            raise zipfile.BadZipFile
        count = sum(name.startswith("arrays/") for name in archive.namelist())
        arrays = [
            np.lib.format.read_array(archive.open(f"arrays/{number}.npy"), allow_pickle=False)
            for number in range(count)
        ]
        model = decode(json.loads(archive.read("model.json")), arrays)
        return model, decode(header["description"], arrays)
