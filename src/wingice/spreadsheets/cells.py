"""Parsing of one cell: a heading, a number or a date."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime

from wingice.domain.validation import quote_value
from wingice.errors import InvalidInput

PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,080 may be about 1 or about 1000
_NUMBER_WITH_UNIT = re.compile(r"([-+\d.,]+) ?([^-+\d., ].*)")
_TYPOGRAPHIC_SIGNS = str.maketrans("\u2212\u2013\u2019\u00a0\u202f\u2009\uff0d\uff0e", "--'   -.")
_UNIT_SYNONYMS = {
    synonym: unit
    for unit, *synonyms in map(
        str.split,
        (
            "c deg_c degc celsius",
            "f deg_f degf",
            "kt kts knots",
            "s sec seconds",
            "min mins minutes",
            "um micron microns",
            "deg degrees",
            "ft feet",
        ),
    )
    for synonym in synonyms
}
_BARE_DEGREE_SIGN = re.compile(r"°(?! ?[cfk]\b)")


def normalise_heading(heading: object) -> str:
    """Return lwc_g_m3 for 'LWC (g/m³)', and aoa_deg for 'AoA (°)'."""
    text = unicodedata.normalize("NFKC", str(heading).replace("\u00ba", "°")).casefold()
    text = _BARE_DEGREE_SIGN.sub(
        " deg ", text.replace("\u03bc", "u").replace("∞", " inf ").replace("%", " pct ")
    )
    return "_".join(re.findall(r"[^\W_]+", text))


def normalise_unit(unit: object) -> str:
    """Return the spelling with which a column's name ends: c for 'deg C', and kt for 'knots'."""
    name = normalise_heading(unit)
    return _UNIT_SYNONYMS.get(name, name)


def find_decimal_marks(texts: Collection[str]) -> str:
    """Return each of '.' and ',' that some text uses unambiguously as a decimal mark."""

    def is_decimal(text: str) -> bool:
        return bool(PLAIN_NUMBER.fullmatch(text)) and not _AMBIGUOUS_NUMBER.fullmatch(text)

    all_text = "".join(texts)
    return "".join(
        mark for mark in ".," if mark in all_text and any(is_decimal(text) for text in texts if mark in text)
    )


def parse_number(cell: object, name: str, decimal_marks: str) -> float:
    """`decimal_marks` are those of the cell's sheet. A unit is accepted if column `name` ends with it."""
    if decimal_marks == "." and type(cell) is str and cell[-1:].isdigit() and "_" not in cell:
        try:  # the common case, five times faster than the patterns below
            return float(cell)
        except ValueError:
            pass
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return float(cell)
    text = str(cell) if str(cell).isascii() else str(cell).translate(_TYPOGRAPHIC_SIGNS)
    if ambiguous := _AMBIGUOUS_NUMBER.fullmatch(text):
        if len(decimal_marks) != 1:
            as_decimal, as_grouped = text.replace(",", "."), text.replace(ambiguous[1], "")
            raise InvalidInput(
                f"{name} is {text}, which may mean {as_decimal}0 or {as_grouped}. Write one of those."
            )
        return float(text.replace(ambiguous[1], "." if ambiguous[1] == decimal_marks else ""))
    if PLAIN_NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        return float(text.replace(grouped[1], "").replace(",", "."))
    if (quantity := _NUMBER_WITH_UNIT.fullmatch(text)) and name.endswith(
        (f"_{normalise_heading(quantity[2])}", f"_{normalise_unit(quantity[2])}")
    ):
        return parse_number(quantity[1], name, decimal_marks)
    raise InvalidInput(f"{name} is {quote_value(str(cell))}, not a number.")


def list_datetime_readings(cell: object, name: str) -> list[datetime]:
    """Return the cell's date: twice, month first and then day first, if that order is ambiguous."""
    if isinstance(cell, datetime):
        return [cell]
    text = str(cell)
    try:
        return [datetime.fromisoformat(text)]
    except ValueError:
        from dateutil import parser

    try:
        if not re.search(r"\d{4}|\d+\W\w+\W\d\d", text):  # the parser would supply the current year
            raise ValueError(text)
        readings = [parser.parse(text, default=datetime(2000, 1, 1))]
        if readings[0] != parser.parse(text, default=datetime(2000, 3, 3)):  # the day or the month is missing
            raise ValueError(text)
        if not re.match(r"\d{4}", text):
            readings.append(parser.parse(text, dayfirst=True))
    except ValueError, OverflowError:
        raise InvalidInput(f"{name} is {quote_value(text)}, not a date. Write it as YYYY-MM-DD.") from None
    return list(dict.fromkeys(readings))
