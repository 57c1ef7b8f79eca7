"""The time column of a flight log: elapsed time in any unit, a clock, or timestamps."""

import re
from datetime import datetime, time, timedelta

from wingice.domain.validation import quote_value
from wingice.errors import InvalidInput
from wingice.severity.headings import DURATION_UNITS
from wingice.spreadsheets import Sheet
from wingice.spreadsheets.cells import list_datetime_readings

_DAY_S = 86_400.0
_UNIT_SCALES = {unit: scale for unit, (scale, _) in DURATION_UNITS.items()} | {"ms": 1e-3, "us": 1e-6}
_STEMS = ("time", "t", "elapsed", "elapsed_time", "flight_time", "timestamp", "time_boot")
# By heading: the seconds in one unit.
ELAPSED_COLUMNS = {f"{stem}_{unit}": scale for stem in _STEMS for unit, scale in _UNIT_SCALES.items()}
ELAPSED_COLUMNS |= {"timeus": 1e-6, "timems": 1e-3, "time_millisecond": 1e-3, "seconds": 1}
_CLOCK_STEMS = (
    "time",
    "timestamp",
    "datetime",
    "date_time",
    "utc",
    "utc_time",
    "local_time",
    "lcl_time",
    "clock",
    "elapsed",
    "elapsed_time",
)
CLOCK_COLUMNS = [
    stem + suffix
    for stem in _CLOCK_STEMS
    for suffix in ("", "_utc", "_z", "_local", "_hh_mm_ss", "_hh_mm", "_mm_ss")
]
TIME_COLUMNS = [*ELAPSED_COLUMNS, *CLOCK_COLUMNS]

_CLOCK = re.compile(
    r"(?:(.*\S)[ T]+)??(\d{1,3}):(\d\d)(?::(\d\d))?([.,]\d+)? ?([ap]m)? ?(?:z|utc)?", re.IGNORECASE
)
_UNIX_TIMES = (1e9, 4e9)


class TimeParser:
    """Converts the cells of one column, in order, to seconds. A clock counts from its first row."""

    def __init__(self, sheet: Sheet, name: str) -> None:
        self._sheet, self._name = sheet, name
        self._origin_s: float | None = None
        self._previous_s = self._rollover_s = 0.0
        self._previous_date: tuple[str, list[datetime]] | None = None

    def parse_time_s(self, cell: object) -> float:
        if self._name in ELAPSED_COLUMNS:
            return round(self._sheet.parse_number(cell, self._name) * ELAPSED_COLUMNS[self._name], 6)
        time_s = self._parse_clock_s(cell)
        self._origin_s = time_s if self._origin_s is None else self._origin_s
        return round(time_s - self._origin_s, 6)

    def _parse_clock_s(self, cell: object) -> float:
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        text = cell.isoformat() if isinstance(cell, datetime | time) else str(cell)
        if ":" not in text:
            return self._parse_unix_time_s(cell)
        try:
            timestamp = datetime.fromisoformat(text)
            return (
                timestamp
                - datetime(2000, 1, 1, tzinfo=timestamp.tzinfo)
                - (timestamp.utcoffset() or timedelta())
            ).total_seconds()
        except ValueError:
            if not (match := _CLOCK.fullmatch(text)):
                raise self._make_error(cell) from None
        date_text, first, second, third, fraction, meridiem = match.groups()
        fraction_s = float((fraction or "0").replace(",", "."))
        if third is None and (fraction or self._name.endswith("_mm_ss")):
            return int(first) * 60 + int(second) + fraction_s
        if third is None and not (date_text or meridiem) and self._origin_s is None:
            self._check_is_time_of_day(text, int(first))
        hours = int(first) % 12 + 12 * (meridiem.lower() == "pm") if meridiem else int(first)
        time_s = hours * 3600 + int(second) * 60 + int(third or 0) + fraction_s
        if date_text:
            self._advance_date(date_text.rstrip(","))
        elif self._origin_s is not None and abs(time_s - self._previous_s) > _DAY_S * 0.75:  # midnight
            self._rollover_s += _DAY_S if time_s < self._previous_s else -_DAY_S
        self._previous_s = time_s
        return time_s + self._rollover_s

    def _check_is_time_of_day(self, text: str, hours: int) -> None:
        if not re.search("utc|_z|local|lcl|clock|hh_mm", self._name) and (
            hours == 0 or "elapsed" in self._name
        ):
            raise InvalidInput(
                f"{self._name} is {text}, which may be hours and minutes or minutes and seconds. "
                "Name the column time_hh_mm or time_mm_ss."
            )

    def _advance_date(self, text: str) -> None:
        """Only the difference matters. Of 01/02 and 02/02, a flight can span a day but not a month."""
        if self._previous_date and self._previous_date[0] == text:
            return
        readings = list_datetime_readings(text, self._name)
        if self._previous_date:
            differences_s = [
                (new - old).total_seconds() for new in readings for old in self._previous_date[1]
            ]
            self._rollover_s += min(filter(None, differences_s), key=abs, default=0)
        self._previous_date = text, readings

    def _parse_unix_time_s(self, cell: object) -> float:
        value = self._sheet.parse_number(cell, self._name)
        for scale in (1, 1e-3, 1e-6, 1e-9):
            if _UNIX_TIMES[0] < value * scale < _UNIX_TIMES[1]:
                return value * scale
        raise self._make_error(cell)

    def _make_error(self, cell: object) -> InvalidInput:
        return InvalidInput(
            f"{self._name} is {quote_value(cell)}, which is not a time of day or a timestamp. "
            "For elapsed time, put its unit in the heading: time_s, time_min, time_ms or time_us."
        )
