"""A learner and a preset are each added with one file and one line."""

import textwrap

import numpy as np

from deep_gnnwr.core import DeepGNNWR, members
from deep_gnnwr.core.codec import stored
from deep_gnnwr.core.recipes import RECIPES, Recipe
from deep_gnnwr.tests.helpers import survey

AVERAGE = """
    from dataclasses import dataclass

    import numpy as np
    import torch
    from scipy import sparse

    from ..codec import stored
    from ..data.points import Estimate
    from .base import Learner, Trained

    @stored("average", "scale")
    @dataclass(frozen=True)
    class Average:
        scale: object
        name = "average"

        def bind(self, samples):
            return Averaging(samples.y)

    @dataclass
    class Averaging:
        y: torch.Tensor

        def estimate(self, query):
            return Estimate(self.y.mean().expand(len(query)), self.y.new_ones(len(query)))

        def influence(self, query):
            return sparse.csr_array(np.full((len(query), len(self.y)), 1 / len(self.y)))

    def fit(plan, rng, progress):
        member = Average(plan.scales[0])
        return [Trained([member], member)]

    LEARNER = Learner("Averaging", fit)
"""


def test_a_new_learner_is_fitted_blended_saved_and_explained(tmp_path, monkeypatch):
    (tmp_path / "average.py").write_text(textwrap.dedent(AVERAGE))
    monkeypatch.setattr(members, "__path__", [*members.__path__, str(tmp_path)])
    for table in ("tags", "forms"):
        monkeypatch.setattr(stored, table, dict(getattr(stored, table)))
    monkeypatch.setitem(RECIPES, "fast", Recipe("Fast", ("average", "regression"), networks=0))
    x, y, coords = survey()
    noise = np.random.default_rng(0).permutation(y)
    DeepGNNWR("fast").fit(x, noise, coords).save(tmp_path / "m.gnnwr")
    model = DeepGNNWR.load(tmp_path / "m.gnnwr")
    assert model.description_.shares["average"] > 0.4
    influence = model.model_.influence(model.query(x[:5], coords[:5]))
    np.testing.assert_allclose(influence.sum(1), 1, atol=0.01)
