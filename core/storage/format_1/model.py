"""Format 1's model. Its one fade, away from the samples, becomes a set of profiles."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ...data.covariates import Category, Coding, Quantity
from ...data.encoding import Encoding
from ...data.points import Points, Samples
from ...data.routes import Routes
from ...data.space import Space
from ...ensemble.blend import Blend
from ...ensemble.mean import Mean
from ...ensemble.model import Model
from ...ensemble.panel import Panel
from ...ensemble.spread import Spread
from ...members.base import Member
from ...numerics.interpolation import Profile
from ...targets.automatic import Automatic
from ...targets.base import Target
from ...targets.continuous import Gaussian, Mixed, SameSpread
from ...targets.counts import Counts
from ...targets.diffusion import Diffused
from ...targets.levels import Levels
from ...targets.scales import Bounds, Scale
from . import fields_of
from .members import named, upgraded_member

_KNOTS = 97  # enough to follow the fade to a thousandth


def _family_name(family: Any) -> str:
    return family.name if family.kind == "Continuous" else family.kind


def _values(old: Any) -> dict[str, torch.Tensor]:
    own = {
        "automatic": {"skew": 0, "tail": 0.1, "own_shape": 0},
        "mixture": {"own_shape": 2.5},
        "diffusion": {"own_shape": 2.5},
        "Counts": {"beyond_poisson": -0.5},
        "Levels": {"popularity": np.zeros(len(getattr(old.family, "levels", ()))), "tail": 0},
    }
    values = named(
        old.offsets,
        spread=0, level=0, stretch=0, shift=0, softness=0, trust=np.zeros(len(old.shares)),
        disagreement=-1, familiar_gap=-0.5, **own.get(_family_name(old.family), {}),  # type: ignore[arg-type]
    )  # fmt: skip
    return {name: torch.tensor(value) for name, value in values.items()}


def _target(old: Any, values: dict[str, torch.Tensor], near: Profile) -> Target:
    common = Scale(**fields_of(old.scale)), Bounds(**fields_of(old.bounds))
    own = near.times(values.get("own_shape", torch.zeros(1)).sigmoid())
    match _family_name(old.family):
        case "automatic":
            shape = map(Profile.constant, (values["skew"][0], values["tail"][0].exp()))
            return Automatic(*common, own, *shape)
        case "Counts":
            return Counts(*common, near.times(values["beyond_poisson"]))
        case "Levels":
            return Levels(*common, old.family.levels, values["popularity"], values["tail"].exp())
        case "mixture" | "diffusion" as name:
            return (Mixed if name == "mixture" else Diffused)(*common, own)
    return (SameSpread if old.style == "constant" else Gaussian)(*common)


def _blend(model: Any, members: list[Member]) -> Blend:
    old, values = model.calibration, _values(model.calibration)
    beyond = torch.linspace(0, 1, _KNOTS).double()
    near = Profile(model.reach * (1 + 1.2 * beyond), (1 - beyond**2) ** 2)

    def faded(shares: torch.Tensor, who: Any) -> Profile:
        lost = shares * (1 - near.values[:, None]) * torch.tensor(who & (old.fallback >= 0))
        fallback = torch.arange(len(shares)) == old.fallback
        return Profile(near.knots, shares - lost + lost.sum(1, keepdim=True) * fallback)

    shares, classic, blended = (
        torch.tensor(old.shares),
        old.style == "classic",
        old.style == "blend",
    )
    room = min(old.typical - old.observed[0], old.observed[1] - old.typical)
    mean = Mean(
        old.typical,
        Bounds(*old.observed),
        Profile.constant(1) if classic else Profile(near.knots, near.values**4 * old.extrapolates),
        (0.05 if classic else 0.2) * values["softness"].exp(),
        near.times(values["stretch"] * old.censored),
        near.times(values["shift"] * room * old.censored),
    )
    trust = (values["trust"] + (shares + 0.1).log()).masked_fill(shares == 0, -torch.inf).softmax(0)
    factor, factors = values["spread"][0].exp(), old.factors
    if old.style == "constant":
        # These factors were of the target's whole spread, and not of each member's own.
        factor, trust = factor * (old.shares @ factors), 0 * trust
        factors = np.where([e.kind in ("Kriging", "Network") for e in model.members], 1, factors)
    spread = Spread(
        Profile.constant(factor),
        faded(trust, True),
        Profile.constant(values["level"][0] * (blended and old.bounds.low >= 0)),
        values["disagreement"].exp() * blended,
        values["familiar_gap"].exp(),
    )
    scales, target = [member.scale for member in members], _target(old, values, near)
    return Blend(target, scales, faded(shares, old.fades), factors, mean, spread)


def _encoding(old: Any) -> Encoding:
    kinds = {"Quantity": Quantity, "Category": Category}
    covariates = [kinds[each.kind](**fields_of(each)) for each in old.coding.covariates]
    routes = old.space.routes and Routes(**fields_of(old.space.routes))
    space = Space(**fields_of(old.space, "routes"), routes=routes)
    return Encoding(Coding(covariates, old.coding.offered), space, old.extras, old.extra_names)


def upgraded(old: Any) -> Model:
    if old.kind != "Model":
        raise ValueError("it holds no model")
    encoding, known = _encoding(old.encoding), old.known
    columns = fields_of(known, "gaps", "new_class") | {"order": known.order.astype(np.float32)}
    points = Points.restored(**columns, ranks=known.x, readings=np.ones(len(old.y)))
    points = encoding.with_covariates(points, known.x)
    samples = Samples.restored(points=points, y=old.y, gaps=known.gaps)
    members = [upgraded_member(each, old) for each in old.members]
    held = np.flatnonzero(~np.isnan(old.errors))
    parts = Panel(members, samples), _blend(old, members), old.effects, old.reach
    return Model(old.settings, encoding, *parts, old.coords, old.ids, held, old.errors[held])
