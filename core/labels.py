"""How a target's classes appear in fields and rasters."""

from __future__ import annotations

import re

CLASS, CONFIDENCE = "pred_class", "confidence"


def probability_name(label: str) -> str:
    return f"p_{label}"


def are_codes(labels: list[str]) -> bool:
    """Whether all are whole numbers that single precision holds exactly."""
    return all(re.fullmatch(r"-?\d{1,7}", label) for label in labels)


def is_zero_one(labels: list[str]) -> bool:
    return labels == ["0", "1"]


def class_codes(labels: list[str]) -> list[int]:
    """What a raster holds for each class: its own code, or for words 1, 2, 3 and so on."""
    return list(map(int, labels) if are_codes(labels) else range(1, len(labels) + 1))


def mapped_labels(labels: list[str]) -> list[str]:
    """The classes that get a map of their probability. Of two, one says it all."""
    return labels[1:] if len(labels) == 2 else labels
