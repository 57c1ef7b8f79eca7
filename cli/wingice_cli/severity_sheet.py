"""`wingice severity SHEET`: one result for each row, beside the row's own cells."""

import argparse
import io
import itertools
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from wingice.domain.conditions import Conditions
from wingice.domain.flight import EXPOSURE_FIELDS
from wingice.domain.severity import Severity
from wingice.errors import InvalidConditions, InvalidInput
from wingice.pipeline.rules import make_parked_severity
from wingice.severity.condition_sheet import ConditionRow, ConditionSheet, read_condition_sheets
from wingice.severity.log_times import TIME_COLUMNS
from wingice.severity.model import SeverityModel
from wingice.spreadsheets import Sheet, normalise_heading, read_sheet, write_csv, write_sheet
from wingice_cli import outputs

_CHUNK_ROWS = 2_000
_MIN_LOG_ROWS, _MAX_LOG_STEP_S = 10, 120  # so many equal, short exposures are probably the steps of a log
_FIELDS = [name for name in Severity.model_fields if name != "max_thickness_interval_mm"]
_ERROR_INDEX = (
    _FIELDS.index("reason") + 1
)  # later fields follow `error`, so that earlier columns keep their index
_COLUMNS = [
    *_FIELDS[:2],
    "max_thickness_low_mm",
    "max_thickness_high_mm",
    *_FIELDS[2:_ERROR_INDEX],
    "error",
    *_FIELDS[_ERROR_INDEX:],
]
_COLLECTION_INDICES = [_FIELDS.index(name) for name in ("out_of_range", "assumed", "notes")]
_SIGNATURE_COLUMNS = (
    "max_thickness_low_mm",
    "max_thickness_high_mm",
    "faa_intensity",
    "time_to_next_level_s",
)
_LOG_ADVICE = "If the rows are one flight over time, add up their ice with: wingice flight {} --out DIR"


class _Result(NamedTuple):
    sheet: Sheet
    entry: ConditionRow
    severity: Severity | None


def run_sheet(args: argparse.Namespace, path: Path, defaults: Conditions, model: SeverityModel) -> int:
    if args.plot:
        raise InvalidInput("--plot draws one flight. Give its conditions as flags, without a sheet.")
    if args.out:
        outputs.check_table_path(args.out, path, _SIGNATURE_COLUMNS, args.overwrite)
    sources = _read_sources(path, defaults, args.tab)
    rejected: list[ConditionRow] = []
    results: Iterable[_Result] = _predict_rows(sources, model, rejected)
    if args.out:
        results = list(results) if args.json else results
        args.out.parent.mkdir(parents=True, exist_ok=True)
        write_sheet(args.out, _build_table(sources, results))
    if args.json:
        _print_json_lines(sources, results)
    elif not args.out:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        write_csv(sys.stdout, _build_table(sources, results))
    for entry in rejected:
        print(f"wingice: {entry.format_location(path)}: {entry.error}", file=sys.stderr)
    if any(_is_log(source) for source in sources):
        print(f"wingice: each row starts from a clean wing. {_LOG_ADVICE.format(path)}", file=sys.stderr)
    if args.out and not args.json:
        row_count = sum(len(source.sheet.rows) for source in sources)
        print(f"{row_count - len(rejected)} of {row_count} rows answered. The results are in {args.out}")
    return 2 if rejected else 0


def _read_sources(path: Path, defaults: Conditions, tab: str | None) -> list[ConditionSheet]:
    try:
        return read_condition_sheets(path, defaults, tab=tab)
    except InvalidConditions as error:
        if EXPOSURE_FIELDS[0] not in str(error):
            raise
        try:
            read_sheet(path, TIME_COLUMNS, tab)
        except InvalidInput:
            raise error from None
        raise InvalidConditions(f"{error} {_LOG_ADVICE.format(path)}") from None


def _is_log(source: ConditionSheet) -> bool:
    if len(source.sheet.rows) < 2 or "metar" in source.fields:
        return False
    if not set(TIME_COLUMNS).isdisjoint(map(normalise_heading, source.sheet.header)):
        return True
    entries = list(itertools.islice(source, _MIN_LOG_ROWS))
    exposures_s = {entry.scenario and entry.scenario.exposure_s for entry in entries}
    return (
        len(entries) == _MIN_LOG_ROWS
        and len(exposures_s) == 1
        and 0 < (exposures_s.pop() or 0) <= _MAX_LOG_STEP_S
    )


def _predict_rows(
    sources: list[ConditionSheet], model: SeverityModel, rejected: list[ConditionRow]
) -> Iterator[_Result]:
    """Works in chunks, so that written results are freed. Rows with an error are appended to `rejected`."""
    for source in sources:
        for chunk in itertools.batched(source, _CHUNK_ROWS, strict=False):
            predicted = iter(model.predict([entry.scenario for entry in chunk if entry.scenario]))
            rejected += [entry for entry in chunk if entry.error]
            for entry in chunk:
                severity = (
                    next(predicted) if entry.scenario else None if entry.error else make_parked_severity()
                )
                yield _Result(source.sheet, entry, severity)


def _list_headings(sheet: Sheet) -> list[str]:
    names = {index: name for name, index in sheet.columns.items()}
    return [names.get(index, heading) for index, heading in enumerate(sheet.header)]


def _list_cells(sheet: Sheet, entry: ConditionRow) -> list[object]:
    """Return the row as typed, but with the conditions as they were parsed."""
    cells = entry.row.cells[: len(sheet.header)]
    for name, value in entry.values.items() if not entry.error else ():
        cells[sheet.columns[name]] = int(value) if isinstance(value, float) and value.is_integer() else value
    return cells


def _print_json_lines(sources: list[ConditionSheet], results: Iterable[_Result]) -> None:
    headings = {source.sheet.tab: _list_headings(source.sheet) for source in sources}
    encode = json.JSONEncoder(default=str).encode
    for sheet, entry, severity in results:
        location = {"tab": entry.tab, "line": entry.row.line} if entry.tab else {"line": entry.row.line}
        cells = dict(zip(headings[sheet.tab], _list_cells(sheet, entry), strict=False))
        print(
            encode(
                {**location, **(severity.__dict__ if severity else {"error": entry.error}), "input": cells}
            )
        )


def _build_table(sources: list[ConditionSheet], results: Iterable[_Result]) -> Iterator[list[object]]:
    """The rows of several tabs go under the union of their headings, after a column `tab`."""
    positions: dict[tuple[str, int], int] = {("tab", 0): 0} if len(sources) > 1 else {}
    positions_by_tab = {}
    for source in sources:
        names = _list_headings(source.sheet)  # a repeated heading is numbered
        keys = [(name, names[: index + 1].count(name)) for index, name in enumerate(names)]
        positions_by_tab[source.sheet.tab] = [positions.setdefault(key, len(positions)) for key in keys]
    headings = [heading for heading, _ in positions]
    used_names, result_names = set(map(normalise_heading, headings)), []
    for name in _COLUMNS:
        while name in used_names:
            name = f"predicted_{name}"
        result_names.append(name)
    yield [*headings, *result_names]
    for sheet, entry, severity in results:
        cells = _list_cells(sheet, entry)
        if len(sources) > 1:
            by_position = {0: sheet.tab, **dict(zip(positions_by_tab[sheet.tab], cells, strict=False))}
            cells = [by_position.get(position) for position in range(len(headings))]
        values = _flatten_severity(severity) if severity else [None] * len(_FIELDS)
        interval = (severity and severity.max_thickness_interval_mm) or (None, None)
        yield [*cells, *values[:2], *interval, *values[2:_ERROR_INDEX], entry.error, *values[_ERROR_INDEX:]]


def _flatten_severity(severity: Severity) -> list[object]:
    values = [severity.__dict__[name] for name in _FIELDS]
    for index in _COLLECTION_INDICES:
        items = values[index]
        values[index] = "; ".join(
            [f"{name}={value}" for name, value in items.items()] if isinstance(items, dict) else items
        )
    return values
