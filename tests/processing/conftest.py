import os
from types import SimpleNamespace

import numpy as np
import pytest
from qgis.core import QgsApplication, QgsProject
from scipy.interpolate import RBFInterpolator

from deep_gnnwr import classFactory
from deep_gnnwr.tests import helpers
from deep_gnnwr.tests.layers import meuse_layer, run, write_raster


@pytest.fixture(scope="session", autouse=True)
def qgis(tmp_path_factory):
    """Real QGIS, with the plugin loaded as QGIS loads it."""
    # PROJ counts on its server's grids, and finds none: as offline, wherever the tests run.
    os.environ["PROJ_NETWORK"] = "ON"
    os.environ["PROJ_NETWORK_ENDPOINT"] = str(tmp_path_factory.mktemp("no-grids"))
    application = QgsApplication([], False, str(tmp_path_factory.mktemp("profile")))
    application.initQgis()
    from processing.core.Processing import Processing

    Processing.initialize()
    plugin = classFactory(None)
    plugin.initProcessing()
    yield application
    QgsProject.instance().clear()
    plugin.unload()


@pytest.fixture(scope="session")
def meuse(qgis, tmp_path_factory):
    """The samples' file, a raster of `dist`, and a model of zinc on that raster."""
    folder, (data, coords) = tmp_path_factory.mktemp("meuse"), helpers.meuse()
    x, y = np.meshgrid(178_420 + 40 * np.arange(80), 333_780 - 40 * np.arange(106))
    cells = np.column_stack([x.ravel(), y.ravel()])
    near = np.linalg.norm(cells[:, None] - coords, axis=2).min(1) < 200
    dist = np.where(
        near, RBFInterpolator(coords, data["dist"], kernel="linear")(cells), -9999
    ).reshape(x.shape)
    raster = write_raster(
        folder / "dist.tif", dist, (178_400, 333_800), 40, "EPSG:28992", nodata=-9999
    )
    samples, model = meuse_layer(folder / "meuse.gpkg"), str(folder / "zinc.gnnwr")
    run("train", INPUT=samples, TARGET="zinc", RASTERS=[raster], MODEL=model)
    return SimpleNamespace(
        samples=samples,
        raster=raster,
        model=model,
        dist=np.where(dist < -1, np.nan, dist),
        data=data,
    )
