"""Field names: whole, or cut to the ten characters of a Shapefile."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import count

from .errors import InputError

WIDTH = 10
_PREFIX = re.compile(
    r"(b|se|t|sig|or|rr|c|p)_|"
)  # of the columns that belong to one covariate or class


def quantile_name(percent: float) -> str:
    digits = f"{percent:g}".replace(".", "_")
    return f"pred_q{digits}" if len(digits) <= 4 else f"q{digits}"


def _cut(name: str, width: int = WIDTH) -> str:
    return name.encode()[:width].decode(errors="ignore")


def _stems(stem: str, room: int, cut: bool) -> Iterator[str]:
    """The stem, and then numbered ones. `room` is how much of it a Shapefile can hold."""
    yield _cut(stem, room) if cut else stem
    for number in map(str, count(2)):
        short = _cut(f"{stem}_", room - len(number))
        yield (short if cut or short == stem else f"{stem}_") + number


def _distinct(wanted: Iterable[str], taken: Iterable[str], cut: bool) -> dict[str, str]:
    """Names that share a stem, such as b_depth and se_depth, still share one afterwards."""
    used, names = {name.lower() for name in taken}, dict.fromkeys(wanted, "")
    families: dict[tuple[bool, str], list[str]] = {}
    for name in names:
        stem = _PREFIX.sub("", name, count=1)
        families.setdefault((stem == name, stem), []).append(name.removesuffix(stem))

    def free(prefixes: list[str], stem: str) -> bool:
        return not any((prefix + stem).lower() in used for prefix in prefixes)

    def must_change(family: tuple[bool, str]) -> bool:
        prefixes, stem = families[family], family[1]
        too_long = any(_cut(prefix + stem) != prefix + stem for prefix in prefixes)
        return (cut and too_long) or not free(prefixes, stem)

    for family in sorted(families, key=must_change):  # so that none takes another's true name
        prefixes, stem = families[family], family[1]
        options = _stems(stem, WIDTH - max(map(len, prefixes)), cut)
        chosen = next(option for option in options if free(prefixes, option))
        for prefix in prefixes:
            names[prefix + stem] = prefix + chosen
            used.add((prefix + chosen).lower())
    return names


def whole_names(wanted: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """A name for each wanted one: itself, with a number if that is taken."""
    return _distinct(wanted, taken, cut=False)


def fresh_names(wanted: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """The same for a Shapefile, in at most ten bytes."""
    return _distinct(wanted, map(_cut, taken), cut=True)


def match_names(wanted: list[str], offered: list[str]) -> dict[str, str]:
    """Pairs names that are equal, or equal but for letter case or a cut at ten characters."""
    equal = set(wanted) & set(offered)
    matches = {name: name for name in wanted if name in equal}

    def same(a: str, b: str) -> bool:
        return a.lower() == b.lower()

    def same_when_cut(a: str, b: str) -> bool:
        return same(_cut(a), b) or same(a, _cut(b))

    for alike in (same, same_when_cut):
        waiting = [name for name in wanted if name not in matches]
        taken = set(matches.values())
        free = [name for name in offered if name not in taken]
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
