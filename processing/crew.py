"""More worker processes for a long map. Threads in one would wait for each other at Python's lock.

Each is served by a thread of its own, but only the algorithm's thread touches QGIS.
"""

from __future__ import annotations

import queue
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import GnnwrError, WorkerError
from ..core.progress import Event, Progress
from ..core.worker.client import POLL_SECONDS, Worker
from .engine import interpreter
from .run import Run


@dataclass
class Task:
    job: str
    arguments: dict[str, Any]
    answer: Future[Any] = field(default_factory=Future)
    events: queue.SimpleQueue[Event] = field(default_factory=queue.SimpleQueue)


class Crew:
    """The usual worker, and others that join it once they have done the task `warm_up`."""

    def __init__(self, run: Run, size: int, warm_up: Task) -> None:
        self.run, self.python = run, interpreter.require()
        self.tasks, self.ended = queue.SimpleQueue[Task | None](), threading.Event()
        self.others = [Worker() for _ in range(size - 1)]
        self.threads = [threading.Thread(target=self._serve, args=(interpreter.WORKER,))]
        self.threads += [
            threading.Thread(target=self._join, args=(e, warm_up)) for e in self.others
        ]
        run.writers.callback(self.close)
        for thread in self.threads:
            thread.start()

    def _call(self, worker: Worker, task: Task) -> Any:
        return worker.call(
            self.python, task.job, task.arguments, task.events.put, self.ended.is_set
        )

    def _join(self, worker: Worker, warm_up: Task) -> None:
        try:
            self._call(worker, warm_up)
        except GnnwrError:
            return  # the rest can do without it

        self._serve(worker)

    def _serve(self, worker: Worker) -> None:
        while task := self.tasks.get():
            try:
                task.answer.set_result(self._call(worker, task))
            except Exception as error:
                if isinstance(error, WorkerError) and worker in self.others:
                    self.tasks.put(task)  # perhaps memory ran out: the rest go on without it
                    return
                task.answer.set_exception(error)

    def submit(self, job: str, **arguments: Any) -> Task:
        self.tasks.put(task := Task(job, arguments))
        return task

    def answer(self, task: Task, progress: Progress) -> Any:
        done = False
        while not done:
            done = bool(wait([task.answer], POLL_SECONDS).done)
            self.run.check_cancelled()
            while not task.events.empty():
                self.run.relay(task.events.get(), progress)
        return task.answer.result()

    def close(self) -> None:
        self.ended.set()
        for _ in self.threads:
            self.tasks.put(None)
        for thread in self.threads:
            thread.join()
        for worker in self.others:
            worker.close()
