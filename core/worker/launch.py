"""Run as a script, by any Python with torch: imports this copy of the package, and serves."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path


def main() -> None:
    # Whatever a library prints must not get into the messages.
    sink = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if entry and Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("deep_gnnwr", here.parents[1] / "__init__.py")
    if not (spec and spec.loader):
        raise ImportError(f"No package at {here.parents[1]}")
    sys.modules["deep_gnnwr"] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    importlib.import_module("deep_gnnwr.core.worker.server").serve(sys.stdin.buffer, sink)


if __name__ == "__main__":
    main()
