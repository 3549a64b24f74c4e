"""The fold schemes that `validate` offers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..codec import sent
from ..errors import InputError
from . import columns
from .folds import deal

MOST_FOLDS = 50
BLOCKS_PER_FOLD = 4
SCHEMES = {
    "random": "Random",
    "blocks": "Spatial blocks",
    "groups": "Grouped by a field",
    "forward": "Forward in time",
    "given": "Given by a field",
    "map": "Matching a map area",
}
_MEANINGS = {
    "random": (
        "The rows were dealt at random into {count} folds, with rows at one location kept "
        "together. The scores describe new places among the samples. They flatter the model for "
        "areas without samples."
    ),
    "blocks": (
        "The area was cut into square blocks, and whole blocks were dealt into {count} folds. "
        "The scores describe predictions into gaps of about a block's size, a harder test than "
        "random folds."
    ),
    "groups": (
        "Rows with the same '{field}' were kept together, in {count} folds. The scores describe "
        "predictions for a group that the model has never seen."
    ),
    "forward": (
        "The rows were ordered by '{field}', and each of {count} later periods was predicted "
        "from all that came before it. The scores describe forecasts. The earliest period is "
        "never predicted."
    ),
    "given": (
        "Each of the {count} values of '{field}' was one fold; rows without a value were only "
        "trained on."
    ),
    "map": (
        "Clusters of rows were dealt into {count} folds, so that a held-out row lies about as far "
        "from the others as the map's cells lie from the samples. The scores describe that map."
    ),
}


@sent("Scheme")
@dataclass
class Scheme:
    name: str = "random"
    count: int = 5
    field: str = ""
    block_size: float = 0.0  # in metres; 0 gives a few blocks for each fold
    cells: np.ndarray | None = None  # the coordinates of the map that the folds match

    def meaning(self, count: int) -> str:
        text = _MEANINGS[self.name].format(count=count, field=self.field)
        return f"{text} Each fold was predicted by a model trained from scratch without it."

    def splits(
        self,
        metres: np.ndarray,
        site: np.ndarray,
        values: np.ndarray | None,
        rng: np.random.Generator,
        classes: np.ndarray | None = None,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """(training rows, test rows) for each fold. `values` is the fold field's column or, for
        a map, the folds that `matching.py` found."""
        if self.name == "random":
            fold = deal(site, self.count, rng, classes)
        elif self.name == "blocks":
            _, first, own = np.unique(site, return_index=True, return_inverse=True)
            fold = deal(self._blocks(metres[first])[own], self.count, rng)
        elif values is None:
            raise InputError(f"The fold scheme '{SCHEMES[self.name]}' needs a fold field.")
        elif self.name == "forward":
            return self._forward(columns.as_numbers(self.field, values))
        else:
            labels, fold = columns.as_classes(values)
            if self.name == "groups":
                fold = deal(np.where(fold < 0, len(labels) + site, fold), self.count, rng)
            else:
                ranks = np.argsort(
                    sorted(range(len(labels)), key=lambda i: (len(labels[i]), labels[i]))
                )
                fold = np.append(ranks, -1)[fold]
        numbers = np.unique(fold[fold >= 0])
        if len(numbers) > MOST_FOLDS:
            raise InputError(
                f"'{self.field}' gives {len(numbers):,} folds; the limit is {MOST_FOLDS}. Group "
                "by it instead."
            )
        if len(np.unique(fold)) < 2:
            raise InputError(
                "All rows fall into one fold. Use smaller blocks, or a field with several values."
            )
        return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in numbers]

    def _blocks(self, metres: np.ndarray) -> np.ndarray:
        def cut(size: float) -> np.ndarray:
            return np.unique((metres - metres.min(0)) // size, axis=0, return_inverse=True)[
                1
            ].ravel()

        if self.block_size:
            return cut(self.block_size)
        tried = map(
            cut, np.ptp(metres, axis=0).max() * 1.001 / np.unique(np.geomspace(2, 500, 30).round())
        )
        return next(
            (block for block in tried if block.max() + 1 >= BLOCKS_PER_FOLD * self.count), cut(1e-6)
        )

    def _forward(self, time: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        known = np.sort(time[~np.isnan(time)])
        if len(np.unique(known)) < 2:
            raise InputError(
                f"'{self.field}' needs at least two different times for forward folds."
            )
        starts = np.unique(known[np.arange(1, self.count + 1) * len(known) // (self.count + 1)])
        starts = starts[starts > known[0]] if starts[-1] > known[0] else known[known > known[0]][:1]
        ends = [*starts[1:], np.inf]
        return [
            (np.flatnonzero(time < start), np.flatnonzero((time >= start) & (time < end)))
            for start, end in zip(starts, ends, strict=True)
        ]
