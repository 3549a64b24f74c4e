"""Making and reading layers in tests."""

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsGeometry,
    QgsProcessingFeedback,
    QgsVariantUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType

from deep_gnnwr.tests.helpers import shipped, survey

gdal.UseExceptions()
UTM, CORNER = "EPSG:32631", (500_000, 5_700_000)
FAST, GWR, KRIGING = 1, 3, 4
_KINDS = {
    float: "Double",
    int: "LongLong",
    str: "QString",
    bool: "Bool",
    QDate: "QDate",
    QDateTime: "QDateTime",
}


class Log(QgsProcessingFeedback):
    def __contains__(self, text):
        return text in self.textLog()


def run(name, log=None, context=None, **parameters):
    import processing

    return processing.run(
        name if ":" in name else f"deepgnnwr:{name}",
        parameters,
        feedback=log or Log(),
        context=context,
    )


def train(layer, log=None, **parameters):
    return run(
        "train",
        log,
        **{"INPUT": layer, "TARGET": "y", "PRESET": FAST, "MODEL": "TEMPORARY_OUTPUT"} | parameters,
    )


def predict(model, layer, log=None, **parameters):
    return read(
        run("predict", log, **{"MODEL": model, "INPUT": layer, "OUTPUT": "memory:"} | parameters)[
            "OUTPUT"
        ]
    )


def make_layer(shapes, crs=UTM, kind="Point", **columns):
    """`shapes` are coordinates or WKT; None is no geometry, or an empty cell."""
    layer = QgsVectorLayer(kind, "samples", "memory")
    layer.setCrs(QgsCoordinateReferenceSystem(crs))
    columns = {
        name: values.tolist() if isinstance(values, np.ndarray) else values
        for name, values in columns.items()
    }
    kinds = {
        name: _KINDS[type(next(v for v in values if v is not None))]
        for name, values in columns.items()
    }
    layer.dataProvider().addAttributes(
        [QgsField(name, getattr(QMetaType.Type, kind)) for name, kind in kinds.items()]
    )
    layer.updateFields()
    features = [QgsFeature(layer.fields()) for _ in shapes]
    for row, (feature, shape) in enumerate(zip(features, shapes, strict=True)):
        feature.setAttributes([values[row] for values in columns.values()])
        if shape is not None:
            feature.setGeometry(
                QgsGeometry.fromWkt(
                    shape if isinstance(shape, str) else "Point({} {})".format(*shape)
                )
            )
    assert layer.dataProvider().addFeatures(features)[0]
    return layer


def survey_layer(size=80, **changes):
    """Fields a, b and y, where y follows a."""
    x, y, coords = survey(size)
    return make_layer(**{"shapes": coords + CORNER, "a": x[:, 0], "b": x[:, 1], "y": y} | changes)


def meuse_layer(path):
    options = ["X_POSSIBLE_NAMES=x", "Y_POSSIBLE_NAMES=y", "AUTODETECT_TYPE=YES"]
    table = gdal.OpenEx(f"CSV:{shipped('skgstat', 'data/samples/meuse.txt')}", open_options=options)
    gdal.VectorTranslate(str(path), table, dstSRS="EPSG:28992", reproject=False)
    return str(path)


def read(layer):
    """Columns by name; numbers have NaN for NULL."""
    layer = QgsVectorLayer(layer) if isinstance(layer, str) else layer
    assert layer.isValid()
    rows = [
        [np.nan if QgsVariantUtils.isNull(v) else v for v in feature.attributes()]
        for feature in layer.getFeatures()
    ]
    return {
        name: np.array([row[column] for row in rows])
        for column, name in enumerate(layer.fields().names())
    }


def write_raster(
    path, values, corner, size, crs=UTM, nodata=None, kind=gdal.GDT_Float32, scale=1.0, offset=0.0
):
    bands = np.reshape(values, (-1, *np.shape(values)[-2:]))
    dataset = gdal.GetDriverByName("GTiff").Create(
        str(path), bands.shape[2], bands.shape[1], len(bands), kind
    )
    dataset.SetGeoTransform((corner[0], size, 0, corner[1], 0, -size))
    dataset.SetProjection(QgsCoordinateReferenceSystem(crs).toWkt())
    for number, cells in enumerate(bands, 1):
        band = dataset.GetRasterBand(number)
        band.WriteArray(cells)
        band.SetScale(scale)
        band.SetOffset(offset)
        if nodata is not None:
            band.SetNoDataValue(nodata)
    return str(path)


def read_raster(path):
    """With NaN for no data."""
    dataset = gdal.Open(str(path))
    values = dataset.ReadAsArray().astype(float)
    return np.where(values == dataset.GetRasterBand(1).GetNoDataValue(), np.nan, values)


def write_netcdf(path, values, times=None, units="", calendar="standard"):
    """A CF file of 1° cells from 0° E and 90° N, with no CRS, as reanalyses come."""
    dataset = gdal.GetDriverByName("netCDF").CreateMultiDimensional(str(path), [], ["FORMAT=NC"])
    group, number = dataset.GetRootGroup(), gdal.ExtendedDataType.Create(gdal.GDT_Float64)
    axes = {} if times is None else {"time": (times, units)}
    axes["latitude"] = 89.5 - np.arange(values.shape[-2]), "degrees_north"
    axes["longitude"] = 0.5 + np.arange(values.shape[-1]), "degrees_east"
    dimensions = []
    for name, (steps, unit) in axes.items():
        dimensions.append(group.CreateDimension(name, None, None, len(steps)))
        axis = group.CreateMDArray(name, dimensions[-1:], number)
        axis.WriteArray(np.array(steps, dtype=float))
        axis.SetUnit(unit)
        for key, text in {"standard_name": name, "calendar": calendar}.items():
            axis.CreateAttribute(key, [], gdal.ExtendedDataType.CreateString()).Write(text)
    group.CreateMDArray("t2m", dimensions, number).WriteArray(values.astype(float))
    return str(path)


def box_layer(west, south, east, north, crs=UTM):
    ring = f"{west} {south}, {east} {south}, {east} {north}, {west} {north}, {west} {south}"
    return make_layer([f"Polygon(({ring}))"], crs, "Polygon", id=[1])


def mean_map(model, folder, log=None, **parameters):
    return read_raster(
        run("predictraster", log, MODEL=model, MEAN=str(folder / "mean.tif"), **parameters)["MEAN"]
    )
