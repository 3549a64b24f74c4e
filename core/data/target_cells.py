"""Which kind of target a column's cells call for."""

from __future__ import annotations

import re

import numpy as np

from ..kinds import KINDS
from ..labels import is_zero_one
from ..recipes import Recipe
from . import columns
from .lab import without_signs

MOST_SPELLINGS = 50  # of 0, 1 and a gap
_NUMBER = re.compile(r"[<>≤≥]?=? *[+-]?(?!0\d)\d[\d.,]*")  # with a leading zero it is a code


def is_presence(cells: np.ndarray) -> bool:
    """Whether they hold both 0 and 1, or true and false, and nothing else."""
    distinct = np.array([*set(cells)], object) if columns.is_text(cells) else np.unique(cells)
    return len(distinct) < MOST_SPELLINGS and is_zero_one(sorted(columns.as_classes(distinct)[0]))


def are_words(cells: np.ndarray) -> bool:
    """Numbers with a few remarks or limits among them, such as n.d. or <0.4, are not."""
    if columns.holds_numbers(cells):
        return False
    distinct = {cell.strip() for cell in cells} - {""}
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in distinct) < len(distinct)


def kind_for(cells: np.ndarray, chosen: str, recipe: Recipe) -> str:
    """The key of the kind that takes a target's cells, where the user has `chosen` one."""
    kind = KINDS[chosen]
    if without_signs(cells)[1].any():
        return chosen
    if kind.for_presence and is_presence(cells):
        return kind.for_presence if recipe.tuned or recipe.linked else chosen
    return kind.for_words if kind.for_words and are_words(cells) else chosen
