"""Local effects in the data's units, with their standard errors and significance.

A regression gives its own coefficients (`regression.py`), and any other model its slopes
(`slopes.py`).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from ..data.points import Query
from ..ensemble.model import Model
from ..members.abilities import Regressing
from ..storage.findings import RATIOS, Effect
from ..targets.scales import Bounds
from .reference import require_numbers
from .regression import Coefficients
from .slopes import Slopes
from .terms import intercept_name, terms_of
from .variation import critical_t

QUARTILES = (0, 25, 50, 75, 100)
LARGEST_LOG = 80  # of a ratio that a raster's cell can still hold


def regression_of(model: Model) -> Regressing | None:
    """The model's only member, if that has coefficients of its own."""
    return model.panel.able(Regressing) if len(model.panel.members) == 1 else None


class LocalEffects:
    """With `pooled` off, every slope is the model's own. `only` limits it to some covariates, and
    leaves the intercept out."""

    @torch.no_grad()
    def __init__(self, model: Model, pooled: bool = True, only: list[str] | None = None) -> None:
        require_numbers(model, "coefficients")
        if not model.settings.recipe.tuned:
            # A textbook coefficient does not flatten where the prediction meets a bound.
            target = replace(model.blend.target, bounds=Bounds())
            model = replace(model, blend=replace(model.blend, target=target))
        self.model, own, terms = model, regression_of(model), terms_of(model)
        self.source: Coefficients | Slopes
        if own:
            self.source = Coefficients(model, own, [term for term in terms if term.linear])
        else:
            terms = [term for term in terms if only is None or term.covariate in only]
            self.source = Slopes(model, terms, only is None, pooled)
        self.names = [intercept_name(terms)] * self.source.intercept
        self.names += [term.name for term in self.source.terms]
        tests = (self.source.tests[column] for column in range(len(self.names)))
        self.critical = np.array([critical_t(each, len(model.y)) for each in tests])

    def _tested(self, effects: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        t = effects / np.where(errors > 0, errors, np.nan)
        return t, np.where(np.abs(t) >= self.critical, np.sign(t), 0)

    @torch.no_grad()
    def __call__(self, query: Query) -> dict[str, np.ndarray]:
        """Columns `b_`, `se_`, `t_` and `sig_` for the intercept and each term, and `local_r2`. A
        regression adds `local_cn`, and on a link's scale its ratios."""
        effects, errors = self.source.effects(query)
        t, signs = self._tested(effects, errors)

        def named(**kinds: np.ndarray) -> dict[str, np.ndarray]:
            names = enumerate(self.names)
            return {f"{k}_{name}": each[:, n] for n, name in names for k, each in kinds.items()}

        # The bands of release 0.1.0 keep their numbers.
        columns = named(b=effects, se=errors) | self.source.diagnostics(query)
        columns |= named(t=t, sig=signs)
        if ratio := RATIOS.get(self.source.link):
            columns |= named(**{ratio[0]: np.exp(effects.clip(max=LARGEST_LOG))})
        return columns

    @torch.no_grad()
    def summary(self) -> list[Effect]:
        """Over the samples, or some of them if they are many."""
        effects, errors = self.source.at_tested
        signs, variations = self._tested(effects, errors)[1], self.source.variations
        return [
            Effect(
                name,
                float(effects[:, column].mean()),
                float((effects - effects[0])[:, column].std()),  # exactly 0 for a constant
                np.percentile(effects[:, column], QUARTILES).tolist(),
                float(np.mean(signs[:, column] > 0)),
                float(np.mean(signs[:, column] < 0)),
                float(self.critical[column]),
                variations[column].p,
                variations[column].reach,
            )
            for column, name in enumerate(self.names)
        ]
