"""Reads a flight log from a sheet: conditions over time, as a data logger or a person writes them."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from wingice.domain import units
from wingice.domain.conditions import ALTERNATIVE_FIELDS, GROUND_FIELDS, Conditions
from wingice.domain.flight import EXPOSURE_FIELDS, get_exposure_s
from wingice.errors import InvalidConditions, InvalidInput
from wingice.severity.condition_sheet import ConditionSheet, list_known_columns
from wingice.severity.flight_log import FlightLog, MissingWater, build_flight_log
from wingice.severity.log_times import TIME_COLUMNS, TimeParser
from wingice.spreadsheets import Row, read_sheet
from wingice.spreadsheets.table import SUMMARY_LABEL

type BlankWater = Literal["previous", "clear"]

_WATER_FIELDS = frozenset(("lwc_g_m3", "mvd_um", "cloud"))
_MISSING_MARKERS = frozenset(("-", "--", "n/a", "N/A", "NA", "nan", "NaN", "null", "NULL"))
_DITTO_MARKS = frozenset(('"', "''", "\u3003", "ditto", "same"))
_PLACEHOLDERS = _MISSING_MARKERS | _DITTO_MARKS


def read_flight_log(
    path: Path,
    defaults: Conditions,
    tab: str | None = None,
    blank_water: BlankWater | None = None,
    is_open_ended: bool = False,
) -> FlightLog:
    """Read a log. `defaults` supplies the quantities that it lacks.

    An empty cell repeats the value above, except for water: `blank_water` says what that means. A log that runs
    backwards is reversed. Any other disorder may be a restarted clock, and is refused.
    `is_open_ended` is for a schedule whose last row holds indefinitely: it may have one row, and any order.
    """
    sheet = read_sheet(path, list_known_columns(*TIME_COLUMNS), tab)
    time_column = next((name for name in TIME_COLUMNS if name in sheet.columns), None)
    ignored = {*TIME_COLUMNS, *GROUND_FIELDS}
    rows = [row for row in sheet.rows if not _is_comment(row)]
    columns = {name: index for name, index in sheet.columns.items() if name not in ignored}
    # Columns that are known but not used must not be mistaken for misnamed conditions.
    header = [
        "" if any(sheet.columns.get(name) == index for name in ignored) else heading
        for index, heading in enumerate(sheet.header)
    ]
    source = ConditionSheet(
        path, dataclasses.replace(sheet, header=header, columns=columns, rows=rows), defaults
    )
    default_fields = defaults.get_specified()
    if not time_column and {*source.fields, *default_fields}.isdisjoint(EXPOSURE_FIELDS):
        raise InvalidConditions(
            f"{path} has no time column. Name one time_s or time_min, or give each row's exposure_s."
        )

    times_s: list[float] = []
    if time_column:
        parser, index = TimeParser(sheet, time_column), sheet.columns[time_column]
        try:
            for row in rows:
                if row.error or row.cells[index] == "":
                    raise InvalidInput(row.error or f"{time_column} is empty.")
                times_s.append(parser.parse_time_s(row.cells[index]))
        except InvalidInput as error:
            raise InvalidConditions(f"{path}, line {rows[len(times_s)].line}: {error}") from None
    notes: list[str] = []
    entries = list(_iterate_fields(path, source, default_fields, blank_water, notes, is_open_ended))
    lines = [row.line for row in rows]
    durations_s: list[float | None] = [None] * len(entries)
    if not source.fields.isdisjoint(EXPOSURE_FIELDS):
        durations_s = [
            get_exposure_s({name: fields.pop(name) for name in EXPOSURE_FIELDS if name in fields})
            for fields in entries
        ]
    if not time_column:
        default_s = get_exposure_s(default_fields)
        defaults = defaults.model_copy(update=dict.fromkeys(EXPOSURE_FIELDS))
        times_s = _sum_durations(path, lines, [default_s if each is None else each for each in durations_s])
    elif any(duration_s is not None for duration_s in durations_s):
        if durations_s[-1] and all(
            each == b - a for each, (a, b) in zip(durations_s, itertools.pairwise(times_s), strict=False)
        ):
            times_s.append(times_s[-1] + durations_s[-1])
        else:
            notes.append(f"The exposure column is not used: {time_column} gives the length of each row.")
    if len(times_s) > len(entries):  # the end of the last row
        entries.append({**entries[-1]})
        lines.append(lines[-1])
    for fields, time_s in zip(entries, times_s, strict=True):
        fields["time_s"] = time_s
    is_reversed = times_s[0] > times_s[-1] and all(a >= b for a, b in itertools.pairwise(times_s))
    if is_open_ended or is_reversed:
        order = sorted(range(len(entries)), key=times_s.__getitem__)
        entries, lines = [entries[i] for i in order], [lines[i] for i in order]
    try:
        log = build_flight_log(
            entries, defaults, lambda index: f"{path}, line {lines[index]}", is_open_ended=is_open_ended
        )
    except MissingWater as error:
        has_column = not source.fields.isdisjoint(_WATER_FIELDS)
        remedy = " If an empty cell repeats the value above or means clear air, pass --blank-water previous or clear."
        raise InvalidConditions(f"{error}{remedy if has_column and not is_open_ended else ''}") from None
    return log._replace(notes=[*log.notes, *notes])


def _is_comment(row: Row) -> bool:
    """A comment, a footer, a section's title, a rule or a row of totals."""
    first = row.cells[0]
    if not isinstance(first, str) or first[:1].isdigit():
        return False
    if not first or not first.strip("-="):
        return all(isinstance(cell, str) and not cell.strip("-=") for cell in row.cells)
    if SUMMARY_LABEL.fullmatch(first):
        return True
    is_alone = not row.error and len(row.cells) > 1 and {*row.cells} <= {first, ""}
    return is_alone or (first[0] in "#%" and not first[1:].isdigit())


def _iterate_fields(
    path: Path,
    source: ConditionSheet,
    flags: dict[str, Any],
    blank_water: BlankWater | None,
    notes: list[str],
    is_open_ended: bool,
) -> Iterator[dict[str, Any]]:
    columns = source.sheet.columns
    column_fields = {name: source.get_field(name) for name in columns}
    repeated_columns = [
        name
        for name, field in column_fields.items()
        if field not in {"parked", "holding", *EXPOSURE_FIELDS}
        and flags.keys().isdisjoint({field, *ALTERNATIVE_FIELDS.get(field, ())})
        and (field not in {"lwc_g_m3", "cloud"} or blank_water == "previous")
    ]
    previous: dict[str, Any] = {}
    filled_columns: dict[str, None] = {}
    for row_index, row in enumerate(source.sheet.rows):
        try:
            ditto_columns = []
            if not _PLACEHOLDERS.isdisjoint(row.cells):
                ditto_columns = [name for name, index in columns.items() if row.cells[index] in _DITTO_MARKS]
                row = row._replace(cells=["" if cell in _PLACEHOLDERS else cell for cell in row.cells])
            values = source.parse_row(row)
            if len(values) < len(columns):
                specified = {column_fields[name] for name in values}
                for name in (*ditto_columns, *repeated_columns):
                    rivals = ALTERNATIVE_FIELDS.get(column_fields[name], frozenset())
                    if name not in values and name in previous and rivals.isdisjoint(specified):
                        values[name], filled_columns[name] = previous[name], None
            fields, previous = source.convert_values(values), values
        except InvalidInput as error:
            raise InvalidConditions(f"{path}, line {row.line}: {error}") from None
        if (
            "lwc_g_m3" not in fields
            and "cloud" not in fields
            and flags.keys().isdisjoint(("lwc_g_m3", "cloud"))
        ):
            is_end = (
                row_index == len(source.sheet.rows) - 1
                and row_index > 0
                and not is_open_ended
                and {*source.fields, *flags}.isdisjoint(EXPOSURE_FIELDS)
            )
            if (blank_water == "clear" or is_end) and not source.fields.isdisjoint(("lwc_g_m3", "cloud")):
                fields["lwc_g_m3"] = 0.0
        if fields.get("cloud") in {"clear", "no", "nil", "clear_air"}:
            fields["cloud"] = "none"
        yield fields
    if filled_columns:
        notes.append(f"Empty cells repeat the value above in: {', '.join(filled_columns)}.")


def _sum_durations(path: Path, lines: list[int], durations_s: list[float | None]) -> list[float]:
    times_s = [0.0]
    for line, duration_s in zip(lines, durations_s, strict=True):
        try:
            if duration_s is None:
                raise ValueError("The exposure is empty, and the log has no time column.")
            units.check_range("exposure_s", duration_s)
        except ValueError as error:
            raise InvalidConditions(f"{path}, line {line}: {error}") from None
        times_s.append(round(times_s[-1] + duration_s, 6))
    return times_s
