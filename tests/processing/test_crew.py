"""A long map, shared among several worker processes."""

import threading

import numpy as np
import psutil
import pytest

from deep_gnnwr.processing import mapping
from deep_gnnwr.processing.crew import Crew
from deep_gnnwr.tests.layers import KRIGING, read_raster, run, survey_layer, train


@pytest.mark.parametrize("one_dies", [False, True])
def test_several_processes_draw_the_same_map_and_then_end(one_dies, tmp_path, monkeypatch):
    def mapped(name):
        area = {"MODEL": model, "CELL_SIZE": 1, "MEAN": str(tmp_path / name)}
        return read_raster(run("predictraster", **area)["MEAN"])

    class OfTwo(Crew):
        def __init__(self, run, size, warm_up):
            super().__init__(run, 2, warm_up)
            assert joined.wait(120)  # so that the second takes part in so short a map

        def _call(self, worker, task):
            if worker in self.others and joined.is_set():
                pids.append(worker.pid)
                if one_dies:
                    threading.Timer(0.01, psutil.Process(worker.pid).kill).start()
            answer = super()._call(worker, task)
            joined.set()
            return answer

    model, joined, pids = train(survey_layer(), PRESET=KRIGING)["MODEL"], threading.Event(), []
    alone = mapped("alone.tif")
    monkeypatch.setattr(mapping, "LONG_SECONDS", 0)
    monkeypatch.setattr(mapping, "Crew", OfTwo)
    np.testing.assert_allclose(mapped("shared.tif"), alone, rtol=1e-6)
    assert pids and not any(map(psutil.pid_exists, pids))

    # The step across a border between tiles is like those on its two sides, or next to nothing.
    steps, border = np.abs(np.diff(alone)).mean(0), np.arange(1, 5) * mapping.TILE - 1
    np.testing.assert_allclose(
        steps[border],
        (steps[border - 1] + steps[border + 1]) / 2,
        rtol=0.05,
        atol=1e-4 * alone.std(),
    )
