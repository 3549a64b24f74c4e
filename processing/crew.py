"""More worker processes for a long map. Threads in one would wait for each other at Python's lock.

Each is served by a thread of its own, but only the algorithm's thread touches QGIS.
"""

from __future__ import annotations

import queue
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

from ..core.errors import GnnwrError
from ..core.progress import Event, Progress
from ..core.worker.client import POLL_SECONDS, Worker
from .engine import interpreter
from .run import Run


class Crew:
    """The usual worker, and others that join it once they have run the job `warm_up`."""

    def __init__(self, run: Run, size: int, warm_up: str, **arguments: Any) -> None:
        self.run, self.size, self.python = run, size, interpreter.require()
        self.idle, self.ended = queue.SimpleQueue[Worker](), threading.Event()
        self.threads, self.others = (
            ThreadPoolExecutor(2 * size),
            [Worker() for _ in range(size - 1)],
        )
        run.writers.callback(self.close)
        self.idle.put(interpreter.WORKER)
        for worker in self.others:
            self.threads.submit(self._join, worker, warm_up, arguments)

    def _join(self, worker: Worker, job: str, arguments: dict[str, Any]) -> None:
        with suppress(GnnwrError):  # the rest can do without it
            worker.call(self.python, job, arguments, lambda _: None, self.ended.is_set)
            self.idle.put(worker)

    def submit(self, job: str, **arguments: Any) -> tuple[Future[Any], queue.SimpleQueue[Event]]:
        events = queue.SimpleQueue[Event]()

        def call() -> Any:
            worker = self.idle.get()
            try:
                return worker.call(self.python, job, arguments, events.put, self.ended.is_set)
            finally:
                self.idle.put(worker)

        return self.threads.submit(call), events

    def answer(
        self, submitted: tuple[Future[Any], queue.SimpleQueue[Event]], progress: Progress
    ) -> Any:
        (future, events), done = submitted, False
        while not done:
            done = bool(wait([future], POLL_SECONDS).done)
            self.run.check_cancelled()
            while not events.empty():
                self.run.relay(events.get(), progress)
        return future.result()

    def close(self) -> None:
        self.ended.set()
        self.threads.shutdown(cancel_futures=True)
        for worker in self.others:
            worker.close()
