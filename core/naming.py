"""Field names, which a Shapefile cuts to ten characters."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import count

from .errors import InputError

WIDTH = 10


def quantile_name(percent: float) -> str:
    digits = f"{percent:g}".replace(".", "_")
    return f"pred_q{digits}" if len(digits) <= 4 else f"q{digits}"


def _cut(name: str, width: int = WIDTH) -> str:
    return name.encode()[:width].decode(errors="ignore")


def fresh_names(wanted: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """A name of at most ten bytes for each wanted one, different from all that are taken."""
    used, names = {_cut(name).lower() for name in taken}, {}
    for name in wanted:
        candidate, suffixes = _cut(name), count(2)
        while candidate.lower() in used:
            suffix = str(next(suffixes))
            candidate = _cut(f"{name}_", WIDTH - len(suffix)) + suffix
        used.add(candidate.lower())
        names[name] = candidate
    return names


def match_names(wanted: list[str], offered: list[str]) -> dict[str, str]:
    """Pairs names that are equal, or equal but for letter case or a cut at ten characters."""
    matches = {name: name for name in wanted if name in offered}

    def same(a: str, b: str) -> bool:
        return a.lower() == b.lower()

    def same_when_cut(a: str, b: str) -> bool:
        return same(_cut(a), b) or same(a, _cut(b))

    for alike in (same, same_when_cut):
        waiting = [name for name in wanted if name not in matches]
        free = [name for name in offered if name not in matches.values()]
        for name in waiting:
            fits = [other for other in free if alike(name, other)]
            rivals = [other for other in waiting if fits and alike(other, fits[0])]
            if fits and alike is same_when_cut:
                # Of two names that are cut alike, a Shapefile gives the second a number.
                numbered = re.compile(re.escape(_cut(name, WIDTH - 2)) + r"_?\d+", re.IGNORECASE)
                fits += [other for other in free if numbered.fullmatch(other) and other not in fits]
            if len(fits) > 1 or len(rivals) > 1:
                raise InputError(
                    f"Cannot tell which of {', '.join(fits)} is which of {', '.join(rivals)}. "
                    "Give the fields the names they had in training."
                )
            if fits:
                matches[name] = fits[0]
    return matches
