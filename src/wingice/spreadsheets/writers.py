"""Writes tables in which text stays text when a spreadsheet opens them."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from wingice.runtime import replace_atomically
from wingice.spreadsheets.cells import PLAIN_NUMBER

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def escape_cell(cell: object) -> object:
    """Prefix a quote to CSV text that a spreadsheet would run as a formula."""
    if (
        isinstance(cell, str)
        and cell.lstrip()[:1] in {"=", "+", "-", "@"}
        and not PLAIN_NUMBER.fullmatch(cell)
    ):
        return "'" + cell
    return cell


def write_csv(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """None is written as an empty cell. Open `file` with newline=""."""
    csv.writer(file).writerows(
        [escape_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )


def write_sheet(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Write xlsx if `path` has that suffix, and otherwise CSV. A failure leaves an existing file unchanged."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which cannot be replaced
        _write_table(path, rows)
        return
    with replace_atomically(path) as temporary_path:
        _write_table(temporary_path, rows)


def _write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    if path.suffix.lower() != ".xlsx":
        with path.open("w", encoding="utf-8", newline="") as file:
            write_csv(file, rows)
        return
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    def convert_cell(cell: object) -> object:
        if not isinstance(cell, str) or not cell:
            return None if cell == "" else cell
        text_cell = WriteOnlyCell(worksheet, _CONTROL_CHARACTER.sub(" ", cell))
        text_cell.data_type = "s"  # openpyxl would take a leading = for a formula
        return text_cell

    with path.open("wb") as workbook_file:
        workbook = openpyxl.Workbook(write_only=True)
        worksheet = workbook.create_sheet()
        for row in rows:
            worksheet.append([convert_cell(cell) for cell in row])
        workbook.save(workbook_file)
