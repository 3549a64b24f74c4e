"""What the cells of one column mean: numbers, dates or classes."""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime, timezone

import numpy as np

from ..errors import InputError

_GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "-"}
_SPACE = "[ ']"
_NUMBER = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}(({group}|{_SPACE})\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)"
        r"([eE][+-]?\d+)?|[+-]?inf(inity)?",
        re.IGNORECASE,
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([T ].*)?")
_LOCAL_DATE = re.compile(
    r"(\d\d?[./-]\d\d?[./-]|\d\d?[ -][^\W\d]{3,9}\.?[ -]|[^\W\d]{3,9}\.? \d\d?, )\d{2,4}( .*)?"
)
_PADDED_CODE = re.compile(r"0\d+")
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?[^\d\s].{0,7}")
_FILLS = (
    *(-(10**digits // 9) * digit for digits in (4, 5, 6) for digit in (7, 8, 9)),
    *(-999, -999.9, -9999.9, -32768, -32767, -3276.8, -3276.7, -327.68, -2147483648),
    *(9999, 99999, 999999, 32767, 65535, 6553.5, 655.35, 2147483647, 4294967295),
)
_WEAK_FILLS = (-99, 255, 999)  # these could be a chance outlier, unless they recur


def is_text(values: np.ndarray) -> bool:
    return values.dtype == object


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")


def _distinct(values: np.ndarray) -> list[str]:
    return [cell for cell in dict.fromkeys(values.tolist()) if cell.strip().lower() not in _GAPS]


def _days(cell: str) -> float:
    moment = datetime.fromisoformat(cell.replace("/", "-").replace("Z", "+00:00"))
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() / 86_400


def _decimal_mark(name: str, cells: list[str], known: str) -> str:
    fits = [mark for mark, form in _NUMBER.items() if all(map(form.fullmatch, cells))]
    if not fits:
        mark = max(_NUMBER, key=lambda mark: sum(map(bool, map(_NUMBER[mark].fullmatch, cells))))
        odd = next(cell for cell in cells if not _NUMBER[mark].fullmatch(cell))
        dates = " Write dates as 2024-12-31." if _LOCAL_DATE.fullmatch(odd) else ""
        raise InputError(
            f"'{name}' must hold numbers, but it has the text '{odd[:60]}'. "
            f"Correct or empty that cell.{dates}"
        )
    if known in fits:
        return known
    doubtful = [cell for cell in cells if "," in cell]
    if any(map(str.isdigit, cells)):
        # A program that writes 950 would not write 1.250 for one and a quarter.
        doubtful += [cell for cell in cells if "." in cell and cell.endswith("0")]
    if len(fits) == 2 and doubtful:
        raise InputError(
            f"'{name}' has the value '{doubtful[0]}', where the mark could be for decimals or for "
            "thousands. Convert the field to numbers first."
        )
    return fits[0]


def decimal_mark(name: str, values: np.ndarray) -> str:
    """The mark that a column's text settles on, or "" if it does not say."""
    cells = [_plain(cell) for cell in _distinct(values)] if is_text(values) else []
    if any("," in cell for cell in cells) and not all(map(_ISO_DATE.fullmatch, cells)):
        return _decimal_mark(name, cells, "")
    return ""


def as_numbers(name: str, values: np.ndarray, mark: str = "") -> np.ndarray:
    """Floats with NaN for gaps and infinities; a date becomes days since 1970.

    `mark` is the decimal mark to take where the text alone could mean either.
    """
    if is_text(values):
        written = _distinct(values)
        cells = [_plain(cell) for cell in written]
        if {cell.lower() for cell in cells} <= {"true", "false"}:
            parsed = [float(cell.lower() == "true") for cell in cells]
        elif all(map(_ISO_DATE.fullmatch, cells)):
            try:
                parsed = [_days(cell) for cell in cells]
            except ValueError as error:
                raise InputError(f"'{name}' has a date that cannot be read: {error}.") from None
        else:
            mark = _decimal_mark(name, cells, mark)
            grouping = re.compile(_SPACE + ("|," if mark == "." else r"|\."))
            parsed = [float(grouping.sub("", cell).replace(",", ".")) for cell in cells]
        lookup = dict(zip(written, parsed, strict=True))
        values = np.array([lookup.get(cell, np.nan) for cell in values.tolist()], dtype=float)
    return np.where(np.isfinite(values), values, np.nan)


def holds_numbers(values: np.ndarray) -> bool:
    """Whether a column is meant as a quantity, even if a few of its cells are not numbers."""
    if not is_text(values):
        return True
    cells = [_plain(cell) for cell in _distinct(values)[:5000]]
    if any(map(_PADDED_CODE.fullmatch, cells)) and all(map(str.isdigit, cells)):
        return False
    forms = (*_NUMBER.values(), _ISO_DATE, _LOCAL_DATE)
    count = sum(any(form.fullmatch(cell.strip("%$€£ ")) for form in forms) for cell in cells)
    return count == len(cells) or (count > 10 and count > len(cells) / 2)


def is_date(text: str) -> bool:
    return bool(_ISO_DATE.fullmatch(text.strip()))


def have_units(labels: list[str]) -> bool:
    """Whether most are like "30 m2"."""
    return sum(bool(_WITH_UNIT.fullmatch(label)) for label in labels) > 0.8 * len(labels)


def _label(cell: str | float) -> str:
    """One spelling for a class, so that 3, 3.0 and "03" in different layers agree."""
    text = _plain(str(cell))
    if text.lower() in ("", "nan", "null", "#n/a"):
        return ""
    if text.lower() in ("true", "false"):
        return str(int(text.lower() == "true"))
    if re.search(r"[^\W\d]{4}", text):  # a word; in a short code, such as Qa, case can matter
        return text.casefold().rstrip(".")
    whole = re.fullmatch(r"(-?\d+)([.,]0*)?", text)
    return str(int(whole[1])) if whole else text


def as_classes(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The labels in order of first appearance, and each row's position among them (-1: a gap)."""
    cells = (
        values.tolist()
        if is_text(values)
        else np.where(np.isnan(values), "", values.astype(object)).tolist()
    )
    spelled = {cell: _label(cell) for cell in dict.fromkeys(cells)}
    labels = [label for label in dict.fromkeys(spelled.values()) if label]
    position = {label: index for index, label in enumerate(labels)}
    lookup = {cell: position.get(label, -1) for cell, label in spelled.items()}
    return labels, np.array([lookup[cell] for cell in cells], dtype=np.int64)


def likely_fill(values: np.ndarray, genuine: np.ndarray | None = None) -> np.ndarray:
    """Which cells hold a customary no-data number that lies far from the `genuine` values."""
    single = np.clip(values, -3e38, 3e38).astype(np.float32)
    recurring = [each for each in _WEAK_FILLS if genuine is not None or (values == each).sum() > 2]
    suspect = np.isin(single, np.array([*_FILLS, *recurring], dtype=np.float32))
    fill = np.abs(values) > 1e30
    if suspect.any():
        rest = values[~(suspect | fill | np.isnan(values))] if genuine is None else genuine
        if len(rest):
            low, high = rest.min(), rest.max()
            outside = (values < low - (high - low) / 2) | (values > high + 2 * (high - low))
            fill |= suspect & (outside | ((values < 0) & (low >= 0)))
    return fill
