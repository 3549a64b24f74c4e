"""The report's summary of the data, and its paragraph on the method. Both are read off the model,
so that they say nothing of a part that it lacks."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..data.covariates import Category, Quantity
from ..ensemble.model import Model
from ..readable import readable
from ..settings import OPTIONS
from ..storage.description import Description
from ..storage.tables import TextTable

LISTED = 12  # covariates or classes; a spectrum's thousand bands would bury the page
SLIGHT = 0.005  # a member's share that would read as 0%
MEMBERS = {
    "network": "a geographically neural network weighted regression",
    "trees with kriging": "trees with kriged residuals",
    "GWR": "geographically weighted regression (GWR)",
    "multiscale GWR": "multiscale geographically weighted regression (MGWR)",
}


def _listed(words: Iterable[str]) -> str:
    *first, last = words
    if len(first) > LISTED:
        first, last = first[:LISTED], f"{len(first) + 1 - LISTED:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def _range(values: Iterable[float], dated: bool) -> list[str]:
    return [str(np.datetime64(int(each), "D")) if dated else readable(each) for each in values]


def data_summary(model: Model, description: Description) -> TextTable:
    origin, y = description.origin, model.y
    role = "Target, as a rate" if "exposure" in description.extra_names else "Target"
    rows = [[description.target, role, *_range((y.min(), y.mean(), y.max()), False)]]
    if not model.blend.target.is_quantity:
        rows = [[description.target, f"{role}, {len(description.labels)} classes", "", "", ""]]
    covariates = {each.name: each for each in model.encoding.coding.covariates}
    names = model.encoding.coding.names
    for name in names[: 3 * LISTED]:
        each, source = covariates[name], "Raster" if name in origin.rasters else "Covariate"
        if isinstance(each, Quantity):
            low, high = np.round(each.extent / each.spread, 6) * each.spread
            rows.append([name, source, *_range((low, each.centre, high), name in origin.dates)])
        elif isinstance(each, Category):
            rows.append([name, f"{source}, {len(each.labels):,} classes", "", "", ""])
        else:
            rows.append([name, f"{len(each.bands):,} bands", "", "", ""])
    more = len(names) + 1 - len(rows)
    note = f"Over the {len(y):,} samples used." + f" {more:,} more are not shown." * bool(more)
    return TextTable("The data", ["Variable", "Role", "Least", "Mean", "Greatest"], rows, note)


def _inputs(model: Model, description: Description) -> str:
    names, extras = description.covariates, description.extra_names
    used = ["their location", *(f"their {role} ({name})" for role, name in extras.items())]
    if names:
        used.append(f"the covariate{'s' * (len(names) > 1)} {_listed(names)}")
    scaled = description.scale != "plain" and model.blend.target.is_quantity
    return (
        f"The target, {description.target}, was modelled from {description.rows:,} samples"
        f"{f', on the {description.scale} scale' * scaled}, using {_listed(used)}."
    )


def _members(description: Description) -> list[str]:
    ranked = sorted(description.shares.items(), key=lambda item: -item[1])
    shares = {name: share for name, share in ranked if share >= SLIGHT}
    if len(shares) == 1:
        said = [f"The prediction comes from {_listed(MEMBERS.get(n, n) for n in shares)}."]
    else:
        parts = (f"{MEMBERS.get(name, name)} ({share:.0%})" for name, share in shares.items())
        said = [f"The prediction blends {_listed(parts)}, in shares set by their held-out errors."]
    if "network" in shares and description.gates:
        pathways = _listed(OPTIONS[name].label for name in description.gates)
        said.append(f"The network weighs the samples around each place by these parts: {pathways}.")
    if regression := description.findings.regression:
        widths = list({readable(each, 2) for each in regression.bandwidths.values()})
        unit = "neighbours" if regression.adaptive else "metres"
        said.append(
            f"Its bandwidth is {widths[0]} {unit}."
            if len(widths) == 1
            else "Each term has a bandwidth of its own."
        )
    return said


def methods(model: Model, description: Description) -> str:
    settings = description.settings
    given = (
        "predictive distribution"
        if model.blend.target.is_quantity
        else "probability for each class"
    )
    sentences = [
        _inputs(model, description),
        *_members(description),
        f"Each place gets a {given}, calibrated on held-out samples.",
        f"It was fitted by Deep GNNWR, with the preset {settings.recipe.label} and the seed "
        f"{settings.seed}.",
    ]
    return " ".join(sentences)
