"""What QGIS needs to know about a model, readable without torch."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..codec import sent, stored
from ..kinds import KINDS, Kind
from ..labels import is_zero_one
from ..readable import readable
from ..settings import Settings
from .findings import Findings

ALIKE = 1.1  # a map's error up to so many times the samples' needs no explaining


def _some(names: list[str]) -> str:
    return ", ".join(names[:4]) + " and others" * (len(names) > 4)


@stored("from_vector", "layer field outside")
@sent("FromVector")
@dataclass
class FromVector:
    """A covariate that came from a vector layer."""

    layer: str
    field: str = ""  # of the polygon around a place; none for the distance to the nearest feature
    outside: str = ""  # the class of a place in no polygon; none for a gap


@stored(
    "origin",
    "layer crs extent model_crs metres_per_unit rasters dates band_names class_names vectors",
)
@sent("Origin")
@dataclass
class Origin:
    """Where the training rows came from. Empty for a model fitted from arrays."""

    layer: str = ""
    crs: str = ""  # the layer's CRS, as WKT
    extent: list[float] = field(default_factory=list)  # xmin, ymin, xmax, ymax in that CRS
    model_crs: str = ""  # the CRS of the model's own coordinates
    metres_per_unit: float = 1.0  # those were multiplied by this
    rasters: list[str] = field(default_factory=list)  # the covariates that came from rasters
    dates: list[str] = field(default_factory=list)  # the fields that held dates
    band_names: dict[str, str] = field(default_factory=dict)  # of the covariates from stacks
    # For each covariate whose raster had an attribute table: the class name of each code.
    class_names: dict[str, dict[str, str]] = field(default_factory=dict)
    vectors: dict[str, FromVector] = field(default_factory=dict)  # by covariate


@stored(
    "description",
    "settings target columns covariates classes extra_names geographic rows bounds scale kind "
    "shares gates scores linear_scores origin decisions labels findings map_rmse",
)
@sent("Description")
@dataclass
class Description:
    settings: Settings
    target: str
    columns: list[str]  # all that were offered
    covariates: list[str]  # those that are used
    classes: list[str]
    extra_names: dict[str, str]
    geographic: bool
    rows: int
    bounds: list[float]  # xmin, ymin, xmax, ymax of the model's own coordinates
    scale: str
    kind_name: str  # a key of `KINDS`
    shares: dict[str, float]  # of each member in the blend
    gates: dict[str, float]  # of each pathway in the network
    scores: dict[str, float]  # out of fold
    linear_scores: dict[str, float]  # of the kind's first rival, on the same folds
    origin: Origin
    decisions: list[str] = field(default_factory=list)  # all that was decided about the data
    labels: list[str] = field(default_factory=list)  # the target's classes, if it has any
    findings: Findings = field(default_factory=Findings)  # empty in a model of format 1
    map_rmse: float | None = None  # expected over the default map, if the samples are points

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def map_error(self) -> str:
        """In plain words; empty if there is no map's score."""
        if self.map_rmse is None:
            return ""
        mapped = (*self.origin.rasters, *self.origin.vectors)
        lacking = [name for name in self.covariates if name not in mapped]
        text = (
            f"Over the whole map, expect an RMSE of about {readable(self.map_rmse)}. Among the "
            f"samples it was {readable(self.scores['rmse'])}."
        )
        if self.map_rmse < ALIKE * self.scores["rmse"]:
            return text
        if lacking:
            return (
                f"{text} A map has no values for the fields ({_some(lacking)}), so it does worse "
                "than a prediction at features that have them."
            )
        return (
            f"{text} Much of the map lies further from a sample than the samples do from each "
            "other, or is less like them."
        )

    @property
    def outputs(self) -> tuple[str, ...]:
        """The rasters that it can give."""
        mean = ["MEAN"] * is_zero_one(self.labels)
        return tuple(dict.fromkeys([*self.kind.outputs, *mean, "APPLICABILITY"]))
