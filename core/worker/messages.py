"""Messages between QGIS and the worker: a line of JSON, then the bytes of its arrays."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from ..codec import sent


def write(stream: IO[bytes], message: Any) -> None:
    arrays: list[np.ndarray] = []
    tree = sent.encode(message, arrays)
    stream.write(
        json.dumps([tree, [(each.dtype.str, each.shape) for each in arrays]]).encode() + b"\n"
    )
    for each in arrays:
        stream.write(each.tobytes())
    stream.flush()


def read(stream: IO[bytes]) -> Any:
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    tree, layouts = json.loads(line)
    arrays = [np.empty(shape, dtype) for dtype, shape in layouts]
    for each in arrays:
        if stream.readinto(each.reshape(-1).view(np.uint8)) < each.nbytes:  # type: ignore[attr-defined]
            raise EOFError
    return sent.decode(tree, arrays)


@sent("Request")
@dataclass
class Request:
    """What to compute at each place."""

    product: str  # a key of `products.PRODUCTS`
    options: dict[str, Any] = field(default_factory=dict)
    strict: list[str] = field(default_factory=list)  # covariates whose no-data gives no result
    device: str = "automatic"
    places: int = 0  # in the whole job, so that every part of it takes the same device
