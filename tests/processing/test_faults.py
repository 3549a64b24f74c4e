"""Each fault ends in a right result or a clear error, with nothing lost."""

import os
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest
from qgis.core import QgsProcessingException, QgsProcessingUtils
from qgis.PyQt.QtCore import Qt

from deep_gnnwr.core import GnnwrError
from deep_gnnwr.processing.engine.interpreter import SETTING, WORKER
from deep_gnnwr.processing.writing.geotiff import GeoTiff
from deep_gnnwr.tests.layers import (
    KRIGING,
    Log,
    make_layer,
    predict,
    read_raster,
    run,
    survey_layer,
    train,
)


def at_progress(percent, action):
    """A log that calls `action(log)` once, when the progress first passes `percent`."""
    log, done = Log(), []
    log.progressChanged.connect(
        lambda now: now > percent and not done and done.append(action(log)),
        Qt.ConnectionType.DirectConnection,
    )
    return log


def earlier_file(folder, name):
    (folder / name).write_text("earlier")
    return str(folder / name)


def assert_untouched(folder):
    assert [path.read_text() for path in folder.iterdir()] == ["earlier"]


@pytest.mark.parametrize("percent", [0, 30, 96])
def test_cancel_in_reading_fitting_or_writing_loses_nothing(percent, tmp_path):
    files = {"MODEL": earlier_file(tmp_path, "m.gnnwr"), "OUTPUT": str(tmp_path / "o.gpkg")}
    assert train(survey_layer(), at_progress(percent, Log.cancel), **files) == {}
    assert_untouched(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "predictraster",
        "simulate",
        "predict",
        "attention",
        "coefficients",
        "validate",
        "exampledata",
    ],
)
def test_every_algorithm_can_be_cancelled(name, meuse, tmp_path):
    vector = name not in ("predictraster", "simulate")
    output = {
        "MEAN" if name == "predictraster" else "OUTPUT": earlier_file(
            tmp_path, "o.gpkg" if vector else "o.tif"
        )
    }
    inputs = {
        "MODEL": meuse.model,
        "INPUT": meuse.samples,
        "RASTERS": [meuse.raster],
        "TARGET": "zinc",
        "SIZE": 30_000,
        "CELL_SIZE": 10,
    }
    assert run(name, at_progress(1, Log.cancel), **inputs, **output) == {}
    assert_untouched(tmp_path)


def test_cancel_ends_a_worker_that_does_not_answer():
    run("selfcheck")
    log, frozen = Log(), WORKER.pid
    os.kill(frozen, signal.SIGSTOP)
    threading.Timer(0.3, log.cancel).start()
    assert train(survey_layer(3000), log) == {}
    assert not psutil.pid_exists(frozen)


@pytest.mark.parametrize(
    ("death", "cause"), [(signal.SIGKILL, "9, Killed"), (signal.SIGSEGV, "11, Segmentation fault")]
)
def test_a_worker_killed_in_mid_fit_is_reported_and_replaced(death, cause, tmp_path):
    with pytest.raises(QgsProcessingException, match=rf"stopped \(signal {cause}\)") as caught:
        train(
            survey_layer(),
            at_progress(15, lambda _: os.kill(WORKER.pid, death)),
            STEPS=5000,
            MODEL=earlier_file(tmp_path, "m.gnnwr"),
        )
    assert_untouched(tmp_path)
    assert "memory" not in str(caught.value)
    assert train(survey_layer(), FIELDS=["a"])["R2"] > 0.8


def test_straight_transects_do_not_crash_the_neighbour_search():
    along, line = np.arange(900.0) % 300 * 10, np.arange(900) // 300 * 2000.0
    layer = make_layer(np.column_stack([along, line]), "", y=np.sin(along / 300) + line / 2000)
    model = train(layer, PRESET=KRIGING)["MODEL"]
    assert (predict(model, layer, APPLICABILITY=True)["outside"] == 0).all()


def test_an_output_folder_that_cannot_be_written_is_named(meuse, tmp_path):
    blocked = earlier_file(tmp_path, "not a folder")
    with pytest.raises(QgsProcessingException, match="Cannot write .*not a folder"):
        train(survey_layer(), MODEL=f"{blocked}/m.gnnwr")
    with pytest.raises(QgsProcessingException, match="Cannot write .*not a folder"):
        predict(meuse.model, meuse.samples, OUTPUT=f"{blocked}/o.gpkg")


@contextmanager
def room_for(size):
    """Writes past this size fail, as on a full disk, in this process and in the worker."""
    run("selfcheck")
    pids, unlimited = (os.getpid(), WORKER.pid), resource.getrlimit(resource.RLIMIT_FSIZE)
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, unlimited[1]))
    try:
        yield
    finally:
        for pid in filter(psutil.pid_exists, pids):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, unlimited)


@pytest.mark.parametrize("name", ["m.gnnwr", "o.tif", "o.gpkg", "o.shp", "o.csv", "o.geojson"])
def test_a_full_disk_is_reported_and_the_earlier_file_is_whole(name, tmp_path):
    layer, path = survey_layer(3000), earlier_file(tmp_path, name)
    model = train(survey_layer(), PRESET=KRIGING)["MODEL"]
    with room_for(130_000), pytest.raises(QgsProcessingException, match="Cannot write"):
        if name == "m.gnnwr":
            train(layer, PRESET=KRIGING, MODEL=path)
        elif name == "o.tif":
            run("predictraster", MODEL=model, CELL_SIZE=3, MEAN=path)
        else:
            run("predict", MODEL=model, INPUT=layer, OUTPUT=path)
    assert_untouched(tmp_path)


def test_two_runs_at_once_give_what_each_gives_alone(meuse):
    def score(seed):
        return train(meuse.samples, TARGET="zinc", SEED=seed)["CRPS"]

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(score, (1, 2)))
    assert together == [score(1), score(2)] and together[0] != together[1]


def test_a_job_outlives_a_change_of_the_environment(monkeypatch):
    others = []

    def start_another(_):
        monkeypatch.setenv("SET_BY_ANOTHER_PLUGIN", "1")
        others.append(pool.submit(train, layer))

    with ThreadPoolExecutor(1) as pool:
        layer = survey_layer()
        first = train(survey_layer(), at_progress(15, start_another), PRESET=0)
    assert first["RMSE"] > 0 and others[0].result()["RMSE"] > 0


def test_no_worker_starts_once_the_plugin_is_unloaded(monkeypatch):
    monkeypatch.setattr(WORKER, "closed", False)
    for log in (at_progress(15, lambda _: WORKER.close()), Log()):
        with pytest.raises(QgsProcessingException, match="unloaded"):
            train(survey_layer(), log, STEPS=5000)
    assert WORKER.pid is None


def test_an_output_that_fails_as_it_closes_replaces_none(meuse, tmp_path, monkeypatch):
    close = GeoTiff._close

    def fail_for_the_mean(self, *error):
        close(self, *error)
        if self.destination.endswith("mean.tif"):
            raise GnnwrError("Cannot write")

    monkeypatch.setattr(GeoTiff, "_close", fail_for_the_mean)
    files = {"MEAN": str(tmp_path / "mean.tif"), "VARIANCE": earlier_file(tmp_path, "v.tif")}
    with pytest.raises(QgsProcessingException, match="Cannot write"):
        run("predictraster", MODEL=meuse.model, RASTERS=[meuse.raster], **files)
    assert_untouched(tmp_path)


@pytest.mark.long
def test_fifty_runs_grow_neither_memory_nor_processes_nor_files(tmp_path):
    layer, model, me = survey_layer(30), str(tmp_path / "m.gnnwr"), psutil.Process()

    def use(pairs):
        for _ in range(pairs):
            train(layer, MODEL=model, STEPS=2, BLEND=False)
            run("predictraster", MODEL=model, CELL_SIZE=50, MEAN=str(tmp_path / "m.tif"))
        worker, files = (
            psutil.Process(WORKER.pid),
            [*tmp_path.iterdir(), *Path(QgsProcessingUtils.tempFolder()).iterdir()],
        )
        counts = [len(me.children()), me.num_fds(), worker.num_fds(), len(files)]
        return np.array([me.memory_info().rss / 1e6, worker.memory_info().rss / 1e6, *counts])

    before = use(5)
    assert (use(25) - before <= [25, 25, 0, 0, 0, 0]).all()


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("/no/such/python", "Cannot start the Python"),
        ("/bin/false", r"stopped \(exit code 1\)"),
        ("bare", "lacks a package.*Install the engine"),
    ],
)
def test_an_unfit_interpreter_is_explained(program, message, monkeypatch, tmp_path):
    if program == "bare":
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    monkeypatch.setenv(SETTING, str(tmp_path / "bin/python") if program == "bare" else program)
    with pytest.raises(QgsProcessingException, match=message):
        run("selfcheck")


def test_a_cluster_gives_the_same_raster_even_if_a_worker_is_lost(meuse, tmp_path):
    from distributed import Client, LocalCluster

    def mean(name, **parameters):
        common = {"MODEL": meuse.model, "RASTERS": [meuse.raster], "CELL_SIZE": 8}
        return read_raster(
            run("predictraster", **common, **parameters, MEAN=str(tmp_path / name))["MEAN"]
        )

    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "local_directory": str(tmp_path),
        "silence_logs": 50,
    }
    with (
        LocalCluster(n_workers=0, processes=False, protocol="tcp://", **options) as cluster,
        Client(cluster) as client,
    ):
        command = [
            sys.executable,
            "-P",
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--no-nanny",
            "--no-dashboard",
            "--nthreads=1",
            "--host=127.0.0.1",
        ]
        workers = [
            subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, timeout=60)
            shared = mean(
                "a.tif",
                SCHEDULER=cluster.scheduler_address,
                log=at_progress(10, lambda _: workers[0].kill()),
            )
            assert workers[0].poll() is not None
            WORKER.stop()
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    np.testing.assert_allclose(shared, mean("b.tif"), rtol=1e-5)
