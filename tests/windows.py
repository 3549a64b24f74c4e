"""Run by `make test-wine`, with Windows' Python: the worker, files, and micromamba."""

import hashlib
import os
import re
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.errors import CancelledError, GnnwrError, WorkerError
from deep_gnnwr.core.progress import SILENT, Progress
from deep_gnnwr.core.storage.atomic import check_replaceable, replacing
from deep_gnnwr.core.worker.client import Interpreter, Worker
from deep_gnnwr.processing.engine import micromamba, packages
from deep_gnnwr.processing.engine.systems import private_python, separate_environment
from deep_gnnwr.tests.channel import channel, serving
from deep_gnnwr.tests.helpers import ROOT, run, survey

PYTHON = Path(sys.executable)
MICROMAMBA = PYTHON.with_name("micromamba.exe")


@pytest.fixture
def profile(tmp_path):
    (folder := tmp_path / "Zoë 测试").mkdir()
    return folder


def test_the_worker_answers_and_leaves_no_process_after_a_cancel_or_a_crash():
    inherited = os.environ | {"PYTHONEXECUTABLE": r"C:\QGIS\bin\python3.exe"}
    python = Interpreter(str(PYTHON), separate_environment("win32", PYTHON, inherited))
    worker = Worker()

    def check(on_event=lambda event: None, cancelled=lambda: False):
        return worker.call(python, "check", {}, on_event, cancelled)

    assert check()["device"] == "CPU"
    first, events = worker.pid, []
    with pytest.raises(CancelledError):
        check(events.append, lambda: bool(events))
    assert not psutil.pid_exists(first)
    threading.Timer(1, worker.start(python).child.kill).start()
    with pytest.raises(WorkerError, match="exit code 1"):
        check()
    assert worker.pid is None


def test_a_model_is_saved_over_itself_and_opened(profile):
    x, y, coords = survey(60)
    model = DeepGNNWR("fast").fit(x, y, coords)
    for _ in range(2):
        model.save(profile / "模型.gnnwr")
    again = DeepGNNWR.load(profile / "模型.gnnwr")
    np.testing.assert_array_equal(again.predict(x, coords), model.predict(x, coords))
    assert [each.name for each in profile.iterdir()] == ["模型.gnnwr"]


def test_an_open_file_is_found_beforehand_and_is_never_lost(profile):
    (file := profile / "out.csv").write_text("old")
    with file.open():
        with pytest.raises(GnnwrError, match="Close it"):
            check_replaceable([file])
        with pytest.raises(GnnwrError, match="Cannot write"), replacing(file) as new:
            new.write_text("new")
    check_replaceable([file])
    assert file.read_text() == "old" and list(profile.iterdir()) == [file]


def test_the_pinned_checksum_is_that_of_windows_micromamba():
    checksum = hashlib.sha256(MICROMAMBA.read_bytes()).hexdigest()
    assert f'"win-64": "{checksum}"' in (ROOT / "processing/engine/download.py").read_text()


def test_micromamba_installs_a_python_that_runs(profile):
    events = []
    micromamba.create(MICROMAMBA, profile / "env", ["python=3.12"], {}, Progress(events.append))
    assert any(re.match(r"Downloading \d+ MB", event.get("stage", "")) for event in events)
    python = private_python("win32", profile / "env")
    variables = separate_environment("win32", python, os.environ)
    assert run(python, "-c", "import sys; print(ascii(sys.prefix))", env=variables).strip() == (
        ascii(str(profile / "env"))
    )


def test_a_cancelled_installation_leaves_nothing_and_the_next_is_whole(profile, monkeypatch):
    def cancel(event):
        if server.requests:
            raise CancelledError("Cancelled.")

    wanted = packages.specifications(False, False, None)
    with serving(channel("win-64")) as server:
        monkeypatch.setenv("MAMBA_CHANNEL_ALIAS", server.address)
        index, over = server.files[name := "/conda-forge/win-64/repodata.json"], threading.Event()
        server.files[name] = lambda: over.wait(20) and index
        with pytest.raises(CancelledError):
            micromamba.create(MICROMAMBA, profile / "env", wanted, {}, Progress(cancel))
        assert not list(Path(os.environ["PROGRAMDATA"]).glob(".gnnwr-*"))
        over.set()
        shutil.rmtree(profile / "env", ignore_errors=True)
        micromamba.create(MICROMAMBA, profile / "env", wanted, {}, SILENT)
    assert not packages.lacking(profile / "env")
