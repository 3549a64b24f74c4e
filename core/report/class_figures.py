"""The report's plots for classes."""

from __future__ import annotations

import numpy as np

from ..analysis.class_evaluation import ClassEvaluation
from .figures import GREY, INK, address, new_axes

BINS = 10
FEWEST = 5  # predictions in a bin; fewer would only draw noise


def reliability(evaluation: ClassEvaluation) -> str:
    """Over every row and class; of two classes, the second."""
    first = int(evaluation.truth.shape[1] == 2)
    stated, truth = (
        each[:, first:].ravel() for each in (evaluation.probabilities, evaluation.truth)
    )
    slot = np.minimum(stated * BINS, BINS - 1).astype(int)
    count = np.bincount(slot)
    kept = count >= min(FEWEST, count.max())
    stated, seen = (np.bincount(slot, each)[kept] / count[kept] for each in (stated, truth))
    chance, axes = 2 * np.sqrt(stated * (1 - stated) / count[kept]), new_axes()
    band = 100 * (stated - chance), 100 * (stated + chance)
    axes.fill_between(100 * stated, *band, color=GREY, alpha=0.25, linewidth=0)
    axes.plot([0, 100], [0, 100], color=GREY, linewidth=1)
    axes.plot(100 * stated, 100 * seen, "o-", color=INK, linewidth=2, clip_on=False)
    axes.set(xlabel="Stated probability (%)", ylabel="Came true (%)", xlim=(0, 100), ylim=(0, 100))
    return address(axes)
