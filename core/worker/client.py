"""Starts the worker on first use, keeps it warm, and ends it on cancel."""

from __future__ import annotations

import queue
import re
import signal
import subprocess  # nosec B404
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

from ..errors import CancelledError, GnnwrError, WorkerError
from ..progress import Event
from . import messages

POLL_SECONDS = 0.05
OUT_OF_MEMORY = re.compile(r"MemoryError|bad_alloc|allocate memory|not enough memory")
_CLOSED = "The job was stopped, because the plugin was unloaded."


@dataclass(frozen=True)
class Interpreter:
    program: str
    environment: dict[str, str]

    def start(self, *arguments: str, stderr: IO[bytes] | int) -> subprocess.Popen[bytes]:
        """No shell is involved, and the program is the user's choice or our own."""
        try:
            return subprocess.Popen(  # nosec B603
                [self.program, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=self.environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise WorkerError(
                f"Cannot start the Python at {self.program}: {error.strerror}. Correct the "
                "interpreter in Settings > Options > Processing > Providers > Deep GNNWR, or "
                "leave it empty."
            ) from error


def _memory_kills() -> str:
    """Linux's count of the processes that it has ended for lack of memory."""
    with suppress(OSError):
        return "".join(re.findall(r"oom_kill \d+", Path("/proc/vmstat").read_text()))
    return ""


def _cause(status: int | None) -> str:
    if status is None:
        return "its answer could not be read"
    if status < 0:
        return f"signal {-status}, {signal.strsignal(-status)}"
    return f"exit code {status:#x}" if status > 255 else f"exit code {status}"  # as Windows has it


def _diagnosis(output: str, status: int | None, system_ran_out: bool) -> str:
    last = output.strip().rpartition("\n")[2]
    if "No module named" in last:
        return f"The worker's Python lacks a package ({last}). Run 'Install the engine'."
    if "WinError 1114" in output or "WinError 126" in output:
        return "torch cannot load. Install Microsoft's Visual C++ runtime, then restart QGIS."
    if OUT_OF_MEMORY.search(last) or (system_ran_out and status == -signal.SIGKILL):
        return (
            "The worker process stopped for lack of memory. Close other programs, or use fewer "
            "rows, covariates or neighbours."
        )
    return (
        f"The worker process stopped ({_cause(status)}). The next run starts a new one. Whatever "
        "it printed is in the log."
    )


class _Process:
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter, self.log = interpreter, tempfile.TemporaryFile()  # noqa: SIM115 (closed in `end`)
        self.child = interpreter.start(str(Path(__file__).with_name("launch.py")), stderr=self.log)

    def can_serve(self, interpreter: Interpreter) -> bool:
        return self.interpreter.program == interpreter.program and self.child.poll() is None

    def exchange(self, message: Any, inbox: queue.SimpleQueue[Event]) -> None:
        """Runs on its own thread, since a pipe can block for longer than Cancel may take."""
        sink, source = cast(IO[bytes], self.child.stdin), cast(IO[bytes], self.child.stdout)
        try:
            messages.write(sink, message)
            event: Event = {}
            while not event.keys() & {"result", "error"}:
                inbox.put(event := messages.read(source))
        except Exception:
            inbox.put({"stopped": True})

    def end(self) -> str:
        """Returns what the process printed."""
        self.child.kill()
        self.child.wait()
        for pipe in filter(None, (self.child.stdin, self.child.stdout)):
            with suppress(OSError):
                pipe.close()
        with self.log:
            self.log.seek(0)
            return self.log.read().decode(errors="replace")


class Worker:
    """One job runs at a time; others wait their turn."""

    def __init__(self) -> None:
        self._process: _Process | None = None
        self._turn, self._state = threading.Lock(), threading.RLock()
        self.closed = False  # then no job may start a process

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.child.pid if process else None

    def start(self, interpreter: Interpreter) -> _Process:
        """Leaves a running process as it is, since it may be in mid-job."""
        with self._state:
            if self.closed:
                raise WorkerError(_CLOSED)
            self._process = self._process or _Process(interpreter)
            return self._process

    def close(self) -> None:
        self.closed = True
        self.stop()

    def stop(self) -> str:
        with self._state:
            process, self._process = self._process, None
            return process.end() if process else ""

    def call(
        self,
        interpreter: Interpreter,
        job: str,
        arguments: dict[str, Any],
        on_event: Callable[[Event], None],
        cancelled: Callable[[], bool],
    ) -> Any:
        while not self._turn.acquire(timeout=POLL_SECONDS):
            if cancelled():
                raise CancelledError("Cancelled.")
        try:
            if cancelled():
                raise CancelledError("Cancelled.")
            if (old := self._process) and not old.can_serve(interpreter):
                self.stop()
            answer = self._run(self.start(interpreter), [job, arguments], on_event, cancelled)
        finally:
            self._turn.release()
        if "details" in answer:
            on_event(answer)
        if "error" in answer:
            raise GnnwrError(answer["error"])
        return answer["result"]

    def _run(
        self,
        process: _Process,
        message: Any,
        on_event: Callable[[Event], None],
        cancelled: Callable[[], bool],
    ) -> Event:
        inbox: queue.SimpleQueue[Event] = queue.SimpleQueue()
        kills = _memory_kills()
        threading.Thread(target=process.exchange, args=(message, inbox), daemon=True).start()
        try:
            while not cancelled():
                with suppress(queue.Empty):
                    event = inbox.get(timeout=POLL_SECONDS)
                    if event.keys() & {"result", "error"}:
                        return event
                    if "stopped" in event:
                        with suppress(subprocess.TimeoutExpired):
                            process.child.wait(1)  # let it finish saying why
                        if self.closed:
                            raise WorkerError(_CLOSED)
                        status, output = process.child.poll(), self.stop()
                        on_event({"details": output})
                        raise WorkerError(_diagnosis(output, status, _memory_kills() != kills))
                    on_event(event)
            raise CancelledError("Cancelled.")
        except BaseException:
            self.stop()  # it is in mid-job, and its answer would reach the next caller
            raise
