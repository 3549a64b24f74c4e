"""Tiles on a Dask cluster. Its workers need this package, and receive the model with its
samples."""

from __future__ import annotations

import os
import tempfile
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..data.table import Table
from ..errors import GnnwrError
from ..progress import Event, Progress
from ..storage import model_file
from .jobs import Loaded
from .messages import Request
from .products import Columns

CONNECT_SECONDS, WORKER_SECONDS = 10, 60
_ONE_AT_A_TIME = threading.Lock()  # torch already uses every core


@lru_cache(maxsize=1)
def _unpack(contents: bytes) -> Loaded:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.gnnwr")
        path.write_bytes(contents)
        return Loaded(*model_file.load(path))


def _tile(contents: bytes, table: Table, request: Request) -> tuple[Columns, list[Event]]:
    events: list[Event] = []
    with _ONE_AT_A_TIME:
        return _unpack(contents).columns(table, request, Progress(events.append)), events


@lru_cache(maxsize=1)
def _session(address: str, path: str, stamp: int) -> tuple[Any, Any]:
    from distributed import Client

    client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    # As a task, not scattered data, so that the scheduler can make it again if a worker is lost.
    return client, client.submit(bytes, Path(path).read_bytes())


def on_cluster(
    address: str, path: str, tables: list[Table], request: Request, progress: Progress
) -> list[Columns]:
    try:
        client, contents = _session(address, path, os.stat(path).st_mtime_ns)
        futures = [client.submit(_tile, contents, table, request, pure=False) for table in tables]
        for number, future in enumerate(futures):
            progress.done(number / len(futures))
            while not future.done():
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
                threading.Event().wait(0.05)
        results = client.gather(futures)
    except GnnwrError:
        raise
    except Exception as error:
        _session.cache_clear()
        raise GnnwrError(
            f"The Dask cluster at {address} could not do the job: {error}. Check the address, and "
            "that this Python and the cluster's have the same versions of deep_gnnwr and "
            "distributed."
        ) from error
    for event in (event for _, events in results for event in events if "note" in event):
        progress.send(event)
    return [columns for columns, _ in results]
