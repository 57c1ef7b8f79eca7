"""Readers for two-column coordinate files: airfoil sections and tracings of measured ice."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wingice.domain.flight import Point
from wingice.domain.limits import MAX_AIRFOIL_POINTS
from wingice.errors import InvalidConditions, InvalidInput, TooLarge
from wingice.physics.airfoil import MIN_POINTS, Array, normalise_section

MAX_FILE_BYTES = 2**20
MAX_TRACING_POINTS = 20_000
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}

_MAX_END_GAP_CHORDS = 0.002
_UNIT_IN_HEADING = re.compile(r"\b[xyz]\s*(?:/\s*(c)|[_(\[\s]\s*(mm|cm|m|in)(?:ch(?:es)?)?)\b", re.IGNORECASE)


class _Line(NamedTuple):
    number: int
    text: str
    point: Point | None


class _Columns(NamedTuple):
    separator: str
    x_index: int
    y_index: int


def read_airfoil(path: Path) -> list[Point]:
    """Read a Selig or Lednicer `.dat` file, or a two-column CSV. Return it in its own axes, at unit chord."""
    lines, points = _read_lines(path), list[Point]()
    for index, line in enumerate(lines):
        if line.point:
            points.append(line.point)
        elif len(points) > 1 and re.search(r"\d", line.text):  # text without digits is a label
            if not _is_footer(_drop_point_counts(points), lines[index:]):
                raise _make_line_error(path, line)
            break
    points = _drop_point_counts(points)
    _check_point_count(path, points, MAX_AIRFOIL_POINTS)
    try:
        section = normalise_section(points)
    except InvalidConditions as error:
        raise InvalidConditions(f"{path}: {error}") from None
    return [(x, y) for x, y in section.to_given_axes(section.points).tolist()]


def read_tracing(path: Path, chord_m: float, unit: str | None = None) -> Array:
    """Read an ice outline and return it in metres. `unit` overrides the unit in the file's heading."""
    lines = _read_lines(path)
    indices = [index for index, line in enumerate(lines) if line.point]
    points = [line.point for line in lines if line.point]
    _check_point_count(path, points, MAX_TRACING_POINTS)
    for line in lines[indices[0] : indices[-1]]:
        if not line.point:
            raise _make_line_error(path, line)
    heading = _UNIT_IN_HEADING.search(" ".join(line.text for line in lines[: indices[0]]))
    if not (unit := unit or (heading and (heading[1] or heading[2]).lower())):
        raise InvalidInput(
            f"{path} does not state its unit. Add a heading such as 'x_mm,y_mm' or 'x/c,y/c', "
            "or pass --measured-unit."
        )
    return np.asarray(np.array(points) * (chord_m if unit == "c" else METRES_PER_UNIT[unit]))


def _read_lines(path: Path) -> list[_Line]:
    """Return the non-empty lines, without comments."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLarge(f"{path} exceeds the {MAX_FILE_BYTES // 2**20} MB limit for coordinate files.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidConditions(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise InvalidConditions(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    contents = (line.partition("#")[0].replace('"', "").strip(" \t,;\x1a") for line in text.splitlines())
    lines = [(number, content) for number, content in enumerate(contents, 1) if content]
    columns = next(filter(None, (_find_columns(content) for _, content in lines)), None)
    return [_Line(number, content, _parse_point(content, columns)) for number, content in lines]


def _find_columns(line: str) -> _Columns | None:
    """Return where x and y are, if `line` is a delimited heading that names both."""
    for separator in ",;\t":
        names = [re.split(r"[^a-z]", cell.strip().lower())[0] for cell in line.split(separator)]
        if names.count("x") == names.count("y") == 1:
            return _Columns(separator, names.index("x"), names.index("y"))
    return None


def _parse_point(line: str, columns: _Columns | None) -> Point | None:
    """Parse two numbers with decimal points or commas, and the z=0 that CAD programs append."""
    line = line.replace("\u2212", "-")
    if columns and len(cells := line.split(columns.separator)) > max(columns.x_index, columns.y_index):
        line = f"{cells[columns.x_index]} {cells[columns.y_index]}"
    for fields in (re.split(r"[;|\s]+", line.replace(",", ".")), re.split(r"[,;|\s]+", line)):
        try:
            x, y, *rest = map(float, fields)
        except ValueError:
            continue
        if math.isfinite(x + y) and rest in ([], [0]):
            return x, y
    return None


def _check_point_count(path: Path, points: list[Point], max_count: int) -> None:
    if len(points) > max_count:
        raise TooLarge(f"{path} has {len(points)} points; the limit is {max_count}.")
    if len(points) < MIN_POINTS:
        raise InvalidConditions(
            f"{path} has {len(points)} lines with just an x and a y; at least {MIN_POINTS} are required."
        )


def _make_line_error(path: Path, line: _Line) -> InvalidConditions:
    return InvalidConditions(f"{path}, line {line.number}: {line.text[:40]!r} is not a pair of numbers.")


def _drop_point_counts(points: list[Point]) -> list[Point]:
    """Remove the first pair if it is Lednicer's count of points on each surface."""
    if not points or not all(value.is_integer() and value >= 2 for value in points[0]):
        return points
    upper_count, lower_count = points[0]
    max_y = max((y for _, y in points[1:]), default=0.0)
    return points[1:] if upper_count + lower_count == len(points) - 1 or lower_count > 2 * max_y else points


def _is_footer(points: list[Point], remaining: list[_Line]) -> bool:
    """Return whether `points` already form both surfaces, and `remaining` lists no second element."""
    x = np.array(points)[:, 0]
    is_complete = any(abs(x[-1] - end) <= _MAX_END_GAP_CHORDS * np.ptp(x) for end in (x.min(), x.max()))
    has_two_surfaces = np.abs(np.diff(x)).sum() > 1.9 * np.ptp(x)
    return bool(is_complete and has_two_surfaces) and sum(bool(line.point) for line in remaining) < MIN_POINTS
