"""Guards the files that severity commands write: they replace only their own earlier output."""

import argparse
from collections.abc import Collection
from pathlib import Path

from wingice.errors import InvalidInput

PLOT_SIGNATURE = "matplotlib"  # in the metadata of every format that `save_figure` writes


def add_overwrite_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a file that is not an earlier result"
    )


def check_table_path(path: Path, input_path: Path, result_columns: Collection[str], overwrite: bool) -> None:
    """An earlier result is a table that has every one of `result_columns`."""
    from wingice.spreadsheets.readers import open_sources

    if path.is_dir():
        raise InvalidInput(f"--out {path} is a directory. Name a .csv or .xlsx file.")
    if path.exists() and input_path.exists() and path.samefile(input_path):
        raise InvalidInput(f"--out would overwrite {input_path}. Give another name.")
    if overwrite or not path.is_file() or not path.stat().st_size:
        return
    try:
        if path.suffix.lower() == ".xlsx":
            first_tab, *other_tabs = open_sources(path)
            header = [] if other_tabs else next(first_tab.rows).cells
        else:
            with path.open(encoding="utf-8-sig") as file:
                header = [*file.readline(2**16).strip().split(",")]
    except InvalidInput, StopIteration, ValueError:
        header = []
    if not all(name in header for name in result_columns):
        raise _make_error(path)


def check_plot_path(path: Path, overwrite: bool) -> None:
    content = path.read_bytes() if path.is_file() and not overwrite else b""
    if content and PLOT_SIGNATURE.encode() not in content.lower():
        raise _make_error(path)


def _make_error(path: Path) -> InvalidInput:
    return InvalidInput(
        f"{path} exists and is not an earlier result. Give another name, or pass --overwrite."
    )
