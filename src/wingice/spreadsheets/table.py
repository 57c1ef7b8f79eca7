"""Finds the table in a file: its header, units and rows."""

import itertools
import logging
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from wingice.domain.limits import MAX_BATCH_ROWS
from wingice.domain.validation import quote_value
from wingice.errors import InvalidInput, TooLarge
from wingice.spreadsheets.cells import (
    find_decimal_marks,
    list_datetime_readings,
    normalise_heading,
    normalise_unit,
    parse_number,
)
from wingice.spreadsheets.readers import MAX_COLUMNS, Row, RowSource, open_sources

_MAX_ROWS_ABOVE_HEADER = 50
SUMMARY_LABEL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sheet:
    header: list[str]  # as typed
    columns: dict[str, int]  # the index of each known column
    rows: list[Row]  # each as wide as the header, unless it has an error
    decimal_marks: str  # those that the sheet's numbers use unambiguously
    tab: str | None = None

    def parse_row(self, row: Row, text: Collection[str] = ()) -> dict[str, float | str]:
        """Return the row's known, non-empty cells: numbers, except in the `text` columns."""
        if row.error:
            raise InvalidInput(row.error)
        cells, marks = row.cells, self.decimal_marks
        if marks == "." and self.tab is None and self.columns.keys().isdisjoint(text):
            try:  # a logger's row of plain numbers is converted in one step
                texts: list[Any] = [cells[index] for index in self.columns.values()]
                values: dict[str, Any] = dict(zip(self.columns, map(float, texts), strict=True))
                if math.isfinite(sum(values.values())) and "_" not in "".join(texts):
                    return values
            except ValueError:
                pass
        return {
            name: str(cell) if name in text else parse_number(cell, name, marks)
            for name, index in self.columns.items()
            if (cell := cells[index]) != ""
        }

    def parse_number(self, cell: object, name: str) -> float:
        return parse_number(cell, name, self.decimal_marks)

    def parse_datetime(self, cell: object, name: str) -> datetime:
        reading, *other_readings = list_datetime_readings(cell, name)
        if other_readings:
            raise InvalidInput(
                f"{name} is {quote_value(cell)}, which may mean {reading:%Y-%m-%d} or "
                f"{other_readings[0]:%Y-%m-%d}. Write one of those."
            )
        return reading


class _UnitConflict(NamedTuple):
    name: str
    unit: object

    def __str__(self) -> str:
        return self.name


class _Table(NamedTuple):
    source: RowSource
    known_count: int
    header: list[object]
    rows: Iterator[Row]


def read_sheet(path: Path, known: Collection[str], tab: str | None = None) -> Sheet:
    """Read the table whose header names the most `known` columns. Other columns are kept as they are."""
    tables = _find_tables(path, known, tab)
    best = max(tables, key=lambda table: table.known_count)
    _warn_of_unread_tabs(path, [table for table in tables if table is not best])
    return _build_sheet(path, best, known)


def read_sheets(path: Path, known: Collection[str], tab: str | None = None) -> list[Sheet]:
    """Read the table of each visible tab, in order. A tab of notes that names one column is not a table."""
    tables = _find_tables(path, known, tab)
    min_count = min(2, max(table.known_count for table in tables))
    _warn_of_unread_tabs(path, [table for table in tables if table.known_count < min_count])
    return [_build_sheet(path, table, known) for table in tables if table.known_count >= min_count]


def _warn_of_unread_tabs(path: Path, tables: list[_Table]) -> None:
    if tables:
        logger.warning(
            "%s: these tabs are not read: %s.", path, ", ".join(repr(table.source.tab) for table in tables)
        )


def _find_tables(path: Path, known: Collection[str], tab: str | None) -> list[_Table]:
    """Return one table for a text file, and one per tab, with or without a header, for a workbook."""
    sources = open_sources(path)
    selected = (
        [source for source in sources if source.tab == tab]
        if tab
        else [s for s in sources if not s.is_hidden]
    )
    if tab and not selected:
        names = ", ".join(repr(source.tab) for source in sources if source.tab)
        raise InvalidInput(f"{path} has no tab named {quote_value(tab)}. Its tabs are: {names or 'none'}.")
    tables = [table for source in selected if (table := _find_header(source, known))]
    if not any(table.known_count for table in tables):
        examples = ", ".join(itertools.islice(known, 4))
        raise InvalidInput(f"{path} has no header row. It should name its columns, such as {examples}.")
    if sources[0].separator:
        # Headings contain spaces, so a space is the separator only if no other gives a table.
        return [
            max(
                tables,
                key=lambda table: (
                    table.known_count > 0 and table.source.separator != " " and len(table.header) > 1,
                    table.known_count,
                ),
            )
        ]
    return tables


def _find_header(source: RowSource, known: Collection[str]) -> _Table | None:
    top = list(itertools.islice(source.rows, _MAX_ROWS_ABOVE_HEADER))
    candidates = []
    for index, row in enumerate(top):
        with_units_below = _attach_units(row, top[index + 1], known) if index + 1 < len(top) else None
        with_units_above = _attach_units(row, top[index - 1], known) if index else None  # as in avionics logs
        header = with_units_below or with_units_above or row.cells
        known_count = sum(name in known for name in {*map(normalise_heading, header[:MAX_COLUMNS])})
        candidates.append((known_count, header, index + 1 + bool(with_units_below), row))
    if not candidates:
        return None
    known_count, header, body_start, header_row = max(candidates, key=lambda candidate: candidate[0])
    # Concatenated files and printed pages repeat the header.
    repeats = [header_row.cells, top[body_start - 1].cells]
    body = (row for row in itertools.chain(top[body_start:], source.rows) if row.cells not in repeats)
    return _Table(source, known_count, header, body)


def _attach_units(row: Row, unit_row: Row, known: Collection[str]) -> list[object] | None:
    """Return `row` as a header completed by `unit_row`, or None if that is not a row of its units."""
    header, has_units = [*row.cells], False
    for index, (heading, unit) in enumerate(zip(row.cells[:MAX_COLUMNS], unit_row.cells, strict=False)):
        name, suffix = normalise_heading(heading), f"_{normalise_unit(unit)}"
        if unit == heading or suffix == "_":  # a heading merged over both rows, or no unit
            continue
        if name in known and suffix[1].isdigit():
            return None
        if name in known and name.endswith(suffix):
            has_units = True
        elif name + suffix in known:
            header[index], has_units = name + suffix, True
        elif name in known and "_" in name:
            header[index] = _UnitConflict(name, unit)
    return header if has_units else None


def _build_sheet(path: Path, table: _Table, known: Collection[str]) -> Sheet:
    header, separator = table.header, table.source.separator
    if len(header) > MAX_COLUMNS:
        raise TooLarge(f"{path} has {len(header)} columns. The limit is {MAX_COLUMNS}.")
    for heading in header:
        if isinstance(heading, _UnitConflict):
            raise InvalidInput(
                f"{path} gives {heading.name} the unit {quote_value(heading.unit)}. Make the two agree."
            )
    columns: dict[str, int] = {}
    for index, name in enumerate(map(normalise_heading, header)):
        if name in known and columns.setdefault(name, index) != index:
            raise InvalidInput(
                f"{path} has two columns named {name}, or merges its heading over two. Keep one."
            )
    rows = list(itertools.islice(table.rows, MAX_BATCH_ROWS + 1))
    if len(rows) > MAX_BATCH_ROWS:
        raise TooLarge(f"{path} has over {MAX_BATCH_ROWS:,} rows, the limit for a sheet.")
    # A comma or a space may be part of a cell, so with those separators a wider row is misaligned.
    width = len(header)
    if separator not in {",", " "}:
        width = min(max([width, *(len(row.cells) for row in rows)]), MAX_COLUMNS)
    rows = [_pad_row(row, width, is_exact=separator == " ") for row in rows]
    texts = [cell for row in rows for index in columns.values() if type(cell := row.cells[index]) is str]
    decimal_marks = find_decimal_marks(texts) or ("." if separator == "," else "")
    return Sheet(
        [*map(str, header), *[""] * (width - len(header))], columns, rows, decimal_marks, table.source.tab
    )


def _pad_row(row: Row, width: int, is_exact: bool) -> Row:
    cell_count = len(row.cells)
    if cell_count < width:
        row.cells.extend([""] * (width - cell_count))
    if cell_count > width or (is_exact and cell_count < width):
        remedy = "Put quotes round a cell that is empty or holds the separator."
        return row._replace(error=f"The row has {cell_count} cells under {width} headings. {remedy}")
    if isinstance(label := row.cells[0], str) and SUMMARY_LABEL.fullmatch(label):
        return row._replace(
            error=f"The row {quote_value(label)} sums up other rows, and is not a case of its own."
        )
    return row
