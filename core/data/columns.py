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
_ISO_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)\.?(?:[T ] *(\d\d?)(.*))?")
_LOCAL_DATE = re.compile(
    r"(\d\d?[./-]\d\d?[./-]|\d\d?[ -][^\W\d]{3,9}\.?[ -]|[^\W\d]{3,9}\.? \d\d?, )\d{2,4}( .*)?"
)
_PADDED_CODE = re.compile(r"0\d+")
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?[^\d\s].{0,7}")
_FILLS = (
    *(-(10**digits // 9) * digit for digits in (4, 5, 6) for digit in (7, 8, 9)),
    *(-999, -999.9, -9999.9, -32768, -32767, -3276.8, -3276.7, -327.68, -2147483648),
    *(-99, -999.25, 255, 999, 9999, 99999, 999999, 32767, 65535, 6553.5, 655.35),
    *(2147483647, 4294967295),
)
ABSURD = 1e6  # times the range in training; no covariate strays so far, even in other units


def is_text(values: np.ndarray) -> bool:
    return values.dtype == object


def are_gaps(values: np.ndarray) -> np.ndarray:
    return values == "" if is_text(values) else np.isnan(values)


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().replace("\u2212", "-")


def _distinct(values: np.ndarray) -> list[str]:
    return [cell for cell in dict.fromkeys(values.tolist()) if cell.strip().lower() not in _GAPS]


def _days(cell: str) -> float:
    _, year, month, day, hour, rest, _ = _ISO_DATE.split(cell)
    time = f"T{hour:0>2}{rest}".replace("Z", "+00:00") if hour else ""
    moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}{time}")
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


def compact_days(numbers: np.ndarray) -> np.ndarray | None:
    """Days since 1970, if every number is a date written as 20210620."""
    known = ~np.isnan(numbers)
    if not (known.any() and ((numbers[known] > 18e6) & (numbers[known] < 22e6)).all()):
        return None
    written, position = np.unique(numbers[known], return_inverse=True)
    try:
        days = [_days(re.sub(r"(....)(..)(..)", r"\1-\2-\3", f"{each:.15g}")) for each in written]
    except ValueError:
        return None
    result = numbers.copy()
    result[known] = np.array(days)[position]
    return result


def with_dates(numbers: np.ndarray, usual: float = 0.0) -> np.ndarray:
    """With dates such as 20210620 as days, unless the `usual` value is itself of that size."""
    days = compact_days(numbers) if abs(usual) < 1e6 else None
    return numbers if days is None else days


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


def is_compact_date(text: str) -> bool:
    return text.strip().isdecimal() and compact_days(np.array([float(text)])) is not None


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


def is_customary(values: np.ndarray) -> np.ndarray:
    """Whether each is a number that programs write for no data."""
    return np.isin(np.clip(values, -3e38, 3e38).astype(np.float32), np.array(_FILLS, np.float32))


def lone_negative_code(values: np.ndarray) -> np.ndarray:
    """The negative cells, if they are all customary no-data numbers."""
    negative = values < 0
    return (
        negative & is_customary(values[negative]).all() & (len(np.unique(values[values >= 0])) > 1)
    )


def likely_fill(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which cells hold a no-data number, given the range of the values in training."""
    width = high - low
    outside = (values < low - width / 2) | (values > high + 2 * width) | ((values < 0) & (low >= 0))
    return (outside & is_customary(values)) | (np.abs(values - low) > ABSURD * width)
