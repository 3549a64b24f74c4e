"""The worker's loop: read a job, run it, answer. It ends when QGIS closes the pipe."""

from __future__ import annotations

import faulthandler
import traceback
from functools import partial
from typing import IO

import torch

from ..errors import GnnwrError
from ..progress import Progress
from . import messages
from .client import OUT_OF_MEMORY
from .jobs import JOBS


def _explain(error: Exception) -> str | None:
    if isinstance(error, GnnwrError):
        return str(error)
    if isinstance(error, torch.OutOfMemoryError):
        return "The GPU ran out of memory. Set the device to CPU, or use fewer rows or neighbours."
    if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(str(error)):
        return "The computer ran out of memory. Use fewer rows, covariates or neighbours."
    if isinstance(error, ImportError):
        return f"The worker's Python lacks {error.name}. Run 'Install the engine'."
    if isinstance(error, OSError):
        return f"Cannot read or write {error.filename or 'a file'}: {error.strerror}."
    return None


def serve(source: IO[bytes], sink: IO[bytes]) -> None:
    faulthandler.enable()  # a crash in native code then says where it happened
    send = partial(messages.write, sink)
    while source.peek(1):  # type: ignore[attr-defined]
        job, arguments = messages.read(source)
        try:
            answer = {"result": JOBS[job](Progress(send), **arguments)}
        except Exception as error:
            answer = {"error": _explain(error)}
            if not answer["error"]:
                fault = f"Deep GNNWR met an unexpected fault: {error!r}"
                answer = {"error": fault, "details": traceback.format_exc()}
        del arguments
        send(answer)
