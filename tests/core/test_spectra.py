"""Few rows and thousands of bands."""

import numpy as np
import pytest

from deep_gnnwr.core import DeepGNNWR
from deep_gnnwr.core.errors import InputError

ROWS, BANDS = 70, 1500


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """Brightness varies most, but the target is the depth of one narrow dip, plus the height."""
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, BANDS)
    brightness, depth, height = rng.normal(size=(3, 2 * ROWS, 1))
    spectra = 0.5 + 0.08 * brightness - 0.004 * depth * np.exp(-(((axis - 0.7) / 0.02) ** 2))
    spectra += rng.normal(0, 2e-4, spectra.shape)
    x, y = np.hstack([height, spectra]), (depth + height)[:, 0] + rng.normal(0, 0.1, 2 * ROWS)
    coords, path = rng.random((2 * ROWS, 2)), tmp_path_factory.mktemp("spectra") / "m.gnnwr"
    DeepGNNWR("fast").fit(x[:ROWS], y[:ROWS], coords[:ROWS]).save(path)
    return DeepGNNWR.load(path), x[ROWS:], y[ROWS:], coords[ROWS:]


def test_a_faint_feature_is_found_and_another_covariate_keeps_its_own_effect(field):
    model, x, y, coords = field
    assert model.score(x, y, coords) > 0.95
    assert model.model_.encoding.coding.names == ["x0", "x1_to_x1500"]
    assert len(model.description_.covariates) == BANDS + 1


def test_empty_bands_and_no_data_numbers_hardly_move_a_prediction(field):
    model, x, y, coords = field
    damaged = x.copy()
    damaged[:, 1:200], damaged[::2, 600] = np.nan, -9999
    assert np.abs(model.predict(damaged, coords) - model.predict(x, coords)).max() < 0.1 * y.std()


def test_percent_for_fractions_is_refused(field):
    model, x, _, coords = field
    with pytest.raises(InputError, match="times those in training"):
        model.predict(x * np.r_[1, np.full(BANDS, 100)], coords)


def test_without_the_reduction_so_many_are_refused(field):
    _, x, y, coords = field
    with pytest.raises(InputError, match="outside a spectrum"):
        DeepGNNWR(reduce_spectra=False).fit(x, y, coords)
