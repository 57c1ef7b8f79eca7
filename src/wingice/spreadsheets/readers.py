"""Turns a CSV file or a workbook into rows of cells."""

import csv
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from wingice.errors import InvalidInput, TooLarge

MAX_SHEET_BYTES = 64 * 2**20
MAX_COLUMNS = 256
MAX_UNPACKED_BYTES = 4 * MAX_SHEET_BYTES
_MAX_WORKSHEET_ROWS = 2**20

# openpyxl's streaming reader reports neither of these, and its other reader holds every cell in memory.
_MERGED_RANGE = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)")
_UNCALCULATED_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3}\d+)"(?![^<>]*t="str")[^<>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_UNCALCULATED_TEXT = "formula with no saved value"


class Row(NamedTuple):
    line: int
    cells: list[object]  # text from a CSV; a workbook also gives numbers, dates and times. "" if empty.
    error: str | None = None


class RowSource(NamedTuple):
    """A tab of a workbook, or a text file split at one candidate separator."""

    rows: Iterator[Row]
    tab: str | None = None
    separator: str | None = None
    is_hidden: bool = False


def open_sources(path: Path) -> list[RowSource]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SHEET_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_SHEET_BYTES:
        raise TooLarge(f"{path} is over the limit of {MAX_SHEET_BYTES // 2**20} MB for a sheet.")
    if content.startswith(b"PK\x03\x04"):
        return _open_workbook(path, content)
    try:
        lines = list(io.StringIO(content.decode("utf-8-sig"), newline=""))
    except UnicodeDecodeError:
        raise InvalidInput(
            f"{path} is neither xlsx nor UTF-8 text. Save it as xlsx or as CSV UTF-8."
        ) from None
    return [RowSource(_iterate_text_rows(lines, separator), separator=separator) for separator in ",;\t| "]


def _trim_cells(cells: list[Any]) -> list[object]:
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def _iterate_text_rows(lines: list[str], separator: str) -> Iterator[Row]:
    """A line with unbalanced quotes is a row with an error, and parsing restarts below it."""
    line_count = 0
    while line_count < len(lines):
        start, remaining = line_count, map(lines.__getitem__, range(line_count, len(lines)))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if separator == " " and cells[:1] in (["#"], ["%"]):  # a commented header
                    del cells[0]
                if trimmed := _trim_cells(list(map(str.strip, cells))):
                    yield Row(line_count + 1, trimmed)
                line_count = start + reader.line_num
        except csv.Error:
            line_count += 1
            yield Row(
                line_count, [lines[line_count - 1].strip()], "The row's quotation marks do not pair up."
            )


def _open_workbook(path: Path, content: bytes) -> list[RowSource]:
    import openpyxl

    def iterate_rows(worksheet: Any) -> Iterator[Row]:
        try:
            yield from _iterate_worksheet_rows(worksheet, archive.read(worksheet._worksheet_path))
        except Exception as error:
            raise damaged_error from error

    damaged_error = InvalidInput(
        f"{path} is damaged, or is not an xlsx workbook. Save it again as xlsx or CSV."
    )
    try:  # openpyxl propagates the errors of zipfile, zlib and its XML parser
        archive = zipfile.ZipFile(io.BytesIO(content))
        unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
        if unpacked_bytes <= MAX_UNPACKED_BYTES:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except Exception as error:
        raise damaged_error from error
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise TooLarge(f"{path} unpacks to over the limit of {MAX_UNPACKED_BYTES // 2**20} MB.")
    return [
        RowSource(iterate_rows(worksheet), worksheet.title, is_hidden=worksheet.sheet_state != "visible")
        for worksheet in workbook.worksheets
    ]


def _iterate_worksheet_rows(worksheet: Any, xml: bytes) -> Iterator[Row]:
    """Every cell of a merged range takes the range's value."""
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    ranges_by_line: dict[int, list[tuple[range, int]]] = defaultdict(list)  # columns and last line
    for reference in _MERGED_RANGE.findall(xml):
        first_column, first_line, last_column, last_line = (
            bound or 1 for bound in range_boundaries(reference.decode())
        )
        ranges_by_line[first_line].append((range(first_column - 1, min(last_column, MAX_COLUMNS)), last_line))
    formulas_by_line: dict[int, list[int]] = defaultdict(list)
    for reference in _UNCALCULATED_FORMULA.findall(xml) if b"<f>" in xml else ():
        line, column = coordinate_to_tuple(reference.decode())
        formulas_by_line[line].append(column - 1)
    del xml

    merged: dict[int, tuple[object, int]] = {}  # by column: the value and its last line
    worksheet.reset_dimensions()  # some programs declare a wrong size
    for line, values in enumerate(worksheet.iter_rows(values_only=True, max_row=_MAX_WORKSHEET_ROWS), 1):
        cells = [
            value.strip() if isinstance(value, str) else "" if value is None else value for value in values
        ]
        _set_cells(cells, ((column, _UNCALCULATED_TEXT) for column in formulas_by_line.get(line, ())))
        if not _trim_cells(cells):
            continue
        for columns, last_line in ranges_by_line.get(line, ()):
            if columns.start < len(cells):
                merged |= dict.fromkeys(columns, (cells[columns.start], last_line))
        if merged := {column: entry for column, entry in merged.items() if entry[1] >= line}:
            _set_cells(cells, ((column, value) for column, (value, _) in merged.items()))
        if _trim_cells(cells):
            yield Row(line, cells)


def _set_cells(cells: list[object], updates: Iterable[tuple[int, object]]) -> None:
    for column, value in updates:
        cells.extend([""] * (column + 1 - len(cells)))
        cells[column] = value
