"""Runs each measurement in its own process, under a time limit, and keeps its result."""

from __future__ import annotations

import importlib
import json
import os
import re
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from ..core.readable import readable

RESULTS = Path(__file__).with_name("results")
Result = dict[str, Any]


@dataclass
class Bench:
    data: Path
    threads: int
    seconds: float
    only: str  # a pattern; other measurements are shown as last measured

    def measure(self, job: Callable[..., Result], *arguments: Any) -> Result:
        """The job's result, with its process tree's peak memory; or {"failed": why}."""
        name = "-".join(map(str, (job.__name__, *arguments)))
        path = RESULTS / (re.sub(r"\W+", "_", name) + ".json")
        if re.search(self.only, name):
            print("Measuring", name, file=sys.stderr, flush=True)
            RESULTS.mkdir(exist_ok=True)
            path.write_text(
                json.dumps(self._run([job.__module__, job.__name__, str(self.data), *arguments]))
            )
        return json.loads(path.read_text()) if path.exists() else {"failed": "not run"}

    def _run(self, call: list[Any]) -> Result:
        threads = {f"{each}_NUM_THREADS": str(self.threads) for each in ("OMP", "MKL", "OPENBLAS")}
        answer, peak, deadline = RESULTS / f"{os.getpid()}.part", 0, time.monotonic() + self.seconds
        command = [sys.executable, "-P", "-m", __name__, str(answer), json.dumps(call)]
        quiet = subprocess.DEVNULL
        with psutil.Popen(
            command, env=os.environ | threads, stdout=quiet, stderr=quiet, start_new_session=True
        ) as child:
            try:
                while child.poll() is None:
                    if time.monotonic() > deadline:
                        return {"failed": f"over {self.seconds:g} s"}
                    with suppress(psutil.Error):  # a process ended while it was being counted
                        family = (child, *child.children(True))
                        peak = max(peak, sum(each.memory_info().rss for each in family))
                    time.sleep(0.25)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
        result = json.loads(answer.read_text()) if answer.exists() else {"failed": "crashed"}
        answer.unlink(missing_ok=True)
        return result | {"gb": peak / 1e9}


def cell(result: Result, *keys: str) -> str:
    def show(key: str) -> str:
        if key.startswith("coverage"):
            return f"{result[key]:.1%}"
        return readable(result[key], 2 if key in ("seconds", "gb") else 3)

    return result.get("failed") or " / ".join(map(show, keys))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]
    print(f"### {title}\n", *lines, "", sep="\n", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    module, function, folder, *rest = json.loads(sys.argv[2])
    try:
        outcome = getattr(importlib.import_module(module), function)(Path(folder), *rest)
    except Exception as error:
        outcome = {"failed": f"fails ({type(error).__name__})", "message": str(error)}
    Path(sys.argv[1]).write_text(json.dumps(outcome))
