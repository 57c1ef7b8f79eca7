"""The operator's holdover tables: reading, validation and lookup. Nothing is interpolated."""

import itertools
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import NamedTuple, Self, get_args

from wingice.domain.ground import FluidApplication, Holdover, HoldoverRequest, HoldoverWeather
from wingice.domain.metar import WeatherReport, parse_reports
from wingice.domain.validation import quote_value, suggest_name
from wingice.errors import InvalidInput, SetupError
from wingice.holdover.weather import classify_weather
from wingice.spreadsheets import Row, Sheet, normalise_heading, read_sheet

COLUMNS = (
    "fluid",
    "concentration_pct",
    "below_c",
    "down_to_c",
    "weather",
    "min_minutes",
    "max_minutes",
    "valid_until",
)
_OPTIONAL_COLUMNS = ("below_c", "down_to_c")
_WEATHER_NAMES: tuple[str, ...] = get_args(HoldoverWeather)
_ROMAN_TYPES = {"1": "i", "2": "ii", "3": "iii", "4": "iv"}
_MAX_MINUTES = 1440


class HoldoverRow(NamedTuple):
    """Holds for `down_to_c` <= temperature < `below_c`."""

    line: int
    fluid: str
    concentration_pct: float
    weather: str
    down_to_c: float
    below_c: float
    min_minutes: float
    max_minutes: float
    valid_until: date  # inclusive, in UTC


def _normalize_fluid(name: str) -> str:
    """`Type IV`, `iv` and `4` are one fluid."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("type ").rstrip(".")
    return _ROMAN_TYPES.get(key, key)


def _get_today() -> date:
    return datetime.now(UTC).date()


class HoldoverTables:
    def __init__(self, rows: Iterable[HoldoverRow] = ()) -> None:
        self._bands: dict[tuple[str, float, str], list[HoldoverRow]] = defaultdict(list)
        self._fluids: dict[str, tuple[str, set[float]]] = {}
        for row in sorted(rows, key=lambda row: row.down_to_c):
            key = _normalize_fluid(row.fluid)
            self._bands[key, row.concentration_pct, row.weather].append(row)
            self._fluids.setdefault(key, (row.fluid, set()))[1].add(row.concentration_pct)
        for bands in self._bands.values():
            for colder, warmer in itertools.pairwise(bands):
                if colder.below_c > warmer.down_to_c:
                    raise InvalidInput(
                        f"Lines {colder.line} and {warmer.line} give times for the same fluid, concentration, "
                        "weather and temperature. Remove one, or correct below_c and down_to_c."
                    )

    @classmethod
    def load(cls, path: Path, today: date | None = None) -> Self:
        """Raises SetupError for any invalid or expired row: a partly read table could give a longer time."""
        try:
            sheet = read_sheet(path, COLUMNS)
            if missing := [name for name in COLUMNS if name not in sheet.columns]:
                raise InvalidInput(f"The sheet lacks the columns {', '.join(missing)}.")
            if not sheet.rows:
                raise InvalidInput("The sheet has no rows.")
            return cls([_parse_row(sheet, row, today or _get_today()) for row in sheet.rows])
        except InvalidInput as error:
            raise SetupError(f"Holdover tables {path}: {error}") from None

    def list_fluids(self) -> dict[str, list[float]]:
        """Return each fluid's concentrations, strongest first."""
        return {name: sorted(concentrations, reverse=True) for name, concentrations in self._fluids.values()}

    def get_holdover(self, request: HoldoverRequest, today: date | None = None) -> Holdover:
        return self.look_up_report(request, parse_reports(request.metar)[-1], today)

    def look_up_report(
        self, application: FluidApplication, report: WeatherReport, today: date | None = None
    ) -> Holdover:
        column, reason, snow_intensity, note = classify_weather(report, application.daylight)
        temperature_c = report.temperature_c
        result = Holdover(
            reason=self.check_fluid(application) or reason,
            weather=column,
            snow_intensity=snow_intensity,
            temperature_c=temperature_c,
            notes=[note] if note else [],
        )
        if result.reason or column is None or temperature_c is None:
            return result
        bands = self._bands.get(
            (_normalize_fluid(application.fluid), application.concentration_pct, column), []
        )
        row = next((row for row in bands if row.down_to_c <= temperature_c < row.below_c), None)
        if row is None:
            prefix = "The report has no precipitation, and the" if column == "active_frost" else "The"
            result.reason = (
                f"{prefix} tables have no holdover time for {column.replace('_', ' ')} at {temperature_c:g} C "
                f"with fluid {application.fluid} at {application.concentration_pct:g}%."
            )
        elif row.valid_until < (today or _get_today()):
            result.reason = f"The holdover tables expired on {row.valid_until}. Load the current winter's."
        else:
            result.min_minutes, result.max_minutes = row.min_minutes, row.max_minutes
            result.valid_until = row.valid_until
        return result

    def check_fluid(self, application: FluidApplication) -> str | None:
        """Return why the tables do not cover this fluid at this concentration, or None if they do."""
        if not self._fluids:
            return "No holdover tables are loaded. Start the server with --holdover-tables FILE."
        if (entry := self._fluids.get(_normalize_fluid(application.fluid))) is None:
            known = ", ".join(itertools.islice(self.list_fluids(), 20))
            return f"fluid={quote_value(application.fluid)} is not in the tables, which have {known}."
        if application.concentration_pct not in entry[1]:
            known = ", ".join(f"{value:g}" for value in sorted(entry[1]))
            return (
                f"concentration_pct={application.concentration_pct:g} is not in the tables, which have {known} "
                f"for fluid {entry[0]}. Times are never interpolated."
            )
        return None


def _parse_row(sheet: Sheet, row: Row, today: date) -> HoldoverRow:
    try:
        cells = sheet.parse_row(row, text=("fluid", "weather", "valid_until"))
        if blank := [name for name in COLUMNS if name not in cells and name not in _OPTIONAL_COLUMNS]:
            raise InvalidInput(f"{blank[0]} is empty. Leave out a row for which no holdover time exists.")
        parsed = HoldoverRow(
            line=row.line,
            fluid=str(cells["fluid"]),
            concentration_pct=float(cells["concentration_pct"]),
            weather=normalise_heading(cells["weather"]),
            down_to_c=float(cells.get("down_to_c", -math.inf)),
            below_c=float(cells.get("below_c", math.inf)),
            min_minutes=float(cells["min_minutes"]),
            max_minutes=float(cells["max_minutes"]),
            valid_until=sheet.parse_datetime(row.cells[sheet.columns["valid_until"]], "valid_until").date(),
        )
        _check_row(parsed, today)
    except InvalidInput as error:
        raise InvalidInput(f"Line {row.line}: {error}") from None
    return parsed


def _check_row(row: HoldoverRow, today: date) -> None:
    if row.weather not in _WEATHER_NAMES:
        remedy = suggest_name(row.weather, _WEATHER_NAMES) or f" Use one of {', '.join(_WEATHER_NAMES)}."
        raise InvalidInput(f"weather={quote_value(row.weather)} is unknown.{remedy}")
    if not 1 < row.concentration_pct <= 100:
        raise InvalidInput(f"concentration_pct={row.concentration_pct:g} is outside (1, 100].")
    if row.down_to_c >= row.below_c:
        raise InvalidInput(f"down_to_c={row.down_to_c:g} must be less than below_c={row.below_c:g}.")
    if not 0 <= row.min_minutes <= row.max_minutes <= _MAX_MINUTES:
        raise InvalidInput(
            f"min_minutes={row.min_minutes:g} and max_minutes={row.max_minutes:g} must be ascending, "
            f"within [0, {_MAX_MINUTES}]."
        )
    if row.valid_until < today:
        raise InvalidInput(
            f"valid_until={row.valid_until} has passed: the table has expired. Use the current winter's."
        )
