"""Clean columns that must pass as they are, and codes that must not hide among them."""

import time

import numpy as np
import pytest

from deep_gnnwr.core import DeepGNNWR, InputError
from deep_gnnwr.core.data.suspects import Screen

RNG = np.random.default_rng(0)
PLACES, NOISE = RNG.uniform(0, 1e4, (300, 2)), RNG.normal(size=300)
STRIP = (PLACES[:, 0] // 1250).astype(int)
CLEAN = {
    "a scale of 1 to 8": STRIP + 1.0,
    "dilutions": 10.0 ** np.round(2 + 1.3 * NOISE),
    "cover classes": np.array([0, 0.1, 0.5, 2.5, 15, 37.5, 62.5, 62.5])[STRIP],
    "three cells of a coarse raster": np.array([612, 613, 680.0])[STRIP // 3],
    "eight cells of one": np.array([-1.3, -0.9, 0.1, 0.12, 0.15, 0.2, 0.3, 1.4])[STRIP],
}


def suspects(values, places=PLACES):
    return np.flatnonzero(Screen({"y": values}, [], places).suspects("y", [])).tolist()


@pytest.mark.parametrize("name", CLEAN)
def test_few_distinct_values_are_no_ground_for_suspicion(name):
    assert suspects(CLEAN[name]) == []
    assert suspects(np.r_[-1e20, CLEAN[name][1:]]) == [0]


@pytest.mark.parametrize("code", [999, 9999.9, 7777.7])
def test_a_code_does_not_pass_for_a_heavy_tail(code):
    rain = 30 * np.maximum(NOISE - 1, 0) ** 2
    assert suspects(rain) == [] and suspects(np.r_[code, code, rain[2:]]) == [0, 1]


def test_many_wild_values_take_no_longer_than_a_few():
    rng, seconds = np.random.default_rng(0), []
    places, values = rng.random((100_000, 2)), rng.normal(size=100_000)
    for count in (2, 200):
        values[:count], start = rng.uniform(1000, 2000, count), time.process_time()
        assert len(suspects(values, places)) > 0.95 * count
        seconds.append(time.process_time() - start)
    assert seconds[1] < 10 * seconds[0]


def test_a_wide_spread_does_not_pass_for_kelvin():
    area = 1e5 * np.exp(NOISE)
    model = DeepGNNWR("gwr").fit({"area": area}, NOISE + STRIP, PLACES)
    for same in (area, area + 1000):
        assert np.isfinite(model.predict({"area": same}, PLACES)).all()
    with pytest.raises(InputError, match="10.76 times"):
        model.predict({"area": 10.7639 * area}, PLACES)
