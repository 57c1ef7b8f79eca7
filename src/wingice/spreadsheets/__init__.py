"""Reads tables as people save them, in CSV or xlsx, and writes tables that are safe to open in a spreadsheet."""

from wingice.spreadsheets.cells import normalise_heading
from wingice.spreadsheets.readers import Row
from wingice.spreadsheets.table import Sheet, read_sheet, read_sheets
from wingice.spreadsheets.writers import escape_cell, write_csv, write_sheet

__all__ = [
    "Row",
    "Sheet",
    "escape_cell",
    "normalise_heading",
    "read_sheet",
    "read_sheets",
    "write_csv",
    "write_sheet",
]
