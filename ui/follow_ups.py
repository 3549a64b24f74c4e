"""What can be asked of a model after its run: the step for each, and the layers that it gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from qgis.core import Qgis, QgsMapLayer, QgsRenderContext, QgsVectorLayer

from ..core.errors import InputError
from ..core.naming import whole_names
from ..processing.algorithms import sampling, zones
from ..processing.text import tr
from ..processing.writing.loading import apply_style
from ..processing.writing.plan_styles import Ranked, zoned
from ..processing.writing.significance import EffectLayers
from ..processing.writing.styles import Graded
from .map_group import Layers
from .plan import Plan
from .runner import Step

COMPARISON, RESIDUALS, CURVES = "comparison", "residuals", "curves"
COEFFICIENTS, REPORT, SAMPLING, ZONES = "coefficients", "report", "sampling", "zones"
RING = 3.2  # millimetres: wide enough to show around the samples' own dots


def _ringed(layer: QgsVectorLayer) -> QgsMapLayer:
    if layer.geometryType() == Qgis.GeometryType.Point:
        for symbol in layer.renderer().symbols(QgsRenderContext()):
            symbol.setSize(RING)
    return layer


def residual_layers(path: str, target: str, own_fields: list[str]) -> Layers:
    layer = QgsVectorLayer(path, tr("{}: held-out residuals").format(target))
    apply_style(layer, Graded("signed", whole_names(["residual"], own_fields)["residual"]), None)
    return [(_ringed(layer), True)]


def _comparison(plan: Plan) -> Step:
    parameters = plan.training().parameters
    outputs = ("MODEL", "OUTPUT", "IMPORTANCE")
    return Step("validate", {key: value for key, value in parameters.items() if key not in outputs})


def _curves(plan: Plan) -> Step:
    return Step("curves", {"MODEL": plan.model, "OUTPUT": str(plan.folder / "curves.gpkg")})


def _coefficients(plan: Plan) -> Step:
    """At features, even where the map is a raster: an effect needs each place's own covariates."""
    layer = plan.layer if plan.features is None else plan.features
    if layer is None:
        raise InputError(tr("Choose a layer under Data, or one to predict at under Maps."))
    own = {"INPUT": layer.id(), "OUTPUT": str(plan.folder / "coefficients.gpkg")}
    return Step("coefficients", plan.model_parameters(layer, constants=False) | own)


def _coefficient_layers(plan: Plan, step: Step, target: str) -> Layers:
    output = QgsVectorLayer(step.parameters["OUTPUT"])
    own = plan.project.mapLayer(step.parameters["INPUT"]).fields().names()
    added = {name: name for name in output.fields().names() if name not in own}
    layers = EffectLayers(added, tr("{}: effect of ").format(target)).layers(output)
    return [(_ringed(layer), not number) for number, layer in enumerate(layers)]


def _report(plan: Plan) -> Step:
    return Step("report", plan.mapped | {"REPORT": str(plan.folder / "report.html")})


def _sampling(plan: Plan) -> Step:
    """Where features are mapped, the next samples are chosen among them."""
    given = {"CANDIDATES" if key == "INPUT" else key: value for key, value in plan.mapped.items()}
    if "EXCEEDANCE" in plan.surfaces:
        given["THRESHOLD"] = plan.state.maps.threshold
    own = {"COUNT": plan.state.next_steps.samples, "OUTPUT": str(plan.folder / "next.gpkg")}
    return Step("sampling", given | own)


def _sampling_layers(plan: Plan, step: Step, target: str) -> Layers:
    layer = QgsVectorLayer(step.parameters["OUTPUT"], sampling.layer_title(target))
    apply_style(layer, Ranked(whole_names(["rank"], plan.field_names)["rank"]), None)
    return [(layer, True)]


def _zones(plan: Plan) -> Step:
    own = {"COUNT": plan.state.next_steps.zones, "OUTPUT": str(plan.folder / "zones.gpkg")}
    return Step("zones", plan.area | own)


def _zone_layers(plan: Plan, step: Step, target: str) -> Layers:
    layer = QgsVectorLayer(step.parameters["OUTPUT"], zones.layer_title(target))
    apply_style(layer, zoned, None)
    return [(layer, True)]


@dataclass(frozen=True)
class FollowUp:
    step: Callable[[Plan], Step]
    layers: Callable[[Plan, Step, str], Layers] | None = None
    as_trained: bool = False  # with the run's own data and settings, whatever the tabs now say


FOLLOW_UPS = {
    COMPARISON: FollowUp(_comparison, as_trained=True),
    CURVES: FollowUp(_curves),
    COEFFICIENTS: FollowUp(_coefficients, _coefficient_layers),
    REPORT: FollowUp(_report),
    SAMPLING: FollowUp(_sampling, _sampling_layers),
    ZONES: FollowUp(_zones, _zone_layers),
}
