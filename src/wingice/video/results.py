"""A run's output directory. Rows are appended one at a time, so an interrupted run loses none."""

import csv
import io
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError, field_validator

from wingice.domain.assessment import Verdict
from wingice.errors import InvalidInput
from wingice.runtime import write_atomically
from wingice.spreadsheets import write_csv

TABLE_FILE, STATE_FILE, REFERENCE_FILE = "frames.csv", "run.json", "ice_free.png"
PLOT_FILE, VIDEO_FILE = "coverage.png", "overlay.mp4"
SHAPE_PLOT_FILE, SHAPE_TABLE_FILE = "shape.png", "shape.csv"
MASK_DIRECTORY, OVERLAY_DIRECTORY, SILHOUETTE_DIRECTORY = "masks", "overlays", "silhouettes"
_DIRECTORIES = (MASK_DIRECTORY, OVERLAY_DIRECTORY, SILHOUETTE_DIRECTORY)
_FILES = (TABLE_FILE, PLOT_FILE, VIDEO_FILE, REFERENCE_FILE, SHAPE_PLOT_FILE, SHAPE_TABLE_FILE, STATE_FILE)
_STATE_SIGNATURE = b'"--mm-per-px"'  # a setting that every run stores

Disagreement = Literal[
    "ice_not_predicted", "ice_not_seen", "thicker_than_predicted", "thinner_than_predicted"
]


class Row(BaseModel):
    time_s: float | None
    verdict: Verdict
    coverage: float | None
    confidence: float | None
    reasons: str | None
    thickness_mm: float | None = None
    predicted_thickness_mm: float | None = None
    predicted_low_mm: float | None = None
    predicted_high_mm: float | None = None
    predicted_level: str | None = None
    mask: str
    file: str | None
    disagreement: Disagreement | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _convert_empty_to_none(cls, value: object) -> object:
        return None if value == "" else value

    def find_disagreement(self, tolerance_mm: float) -> Disagreement | None:
        """Compare with the prediction. A measured thickness may exceed its interval by `tolerance_mm`."""
        if self.predicted_low_mm is None or self.predicted_high_mm is None:
            return None
        if self.verdict == "no_ice_seen" and self.predicted_level != "none":
            return "ice_not_seen"
        if self.verdict == "ice_detected" and self.predicted_level == "none":
            return "ice_not_predicted"
        if self.thickness_mm is not None and self.thickness_mm > self.predicted_high_mm + tolerance_mm:
            return "thicker_than_predicted"
        if self.thickness_mm is not None and self.thickness_mm < self.predicted_low_mm - tolerance_mm:
            return "thinner_than_predicted"
        return None


class Onset(BaseModel):
    """Ice appeared after `after_s` and by `by_s`. Without timestamps, these are frame indices."""

    after_s: float | None  # None if no earlier sample had the verdict no_ice_seen
    by_s: float


class ShapeComparison(BaseModel):
    """Horns, icing limits and area at the last sample that has a thickness."""

    time_s: float | None
    measured: dict[str, float | None]
    predicted: dict[str, float | None] | None = None


class RunState(BaseModel):
    format_version: Literal[1] = 1
    settings: dict[str, Any]  # everything that can change a row
    wingice_version: str | None = None
    models: dict[str, str] = {}  # the hash of each model, as in the API
    segmentation_model: str | None = None
    conditions: list[dict[str, Any]] | None = None
    finished: bool = False
    onset: Onset | None = None
    disagreements: dict[Disagreement, int] = {}  # sample counts
    shape: ShapeComparison | None = None
    warnings: list[str] = []


class ResultStore:
    def __init__(self, directory: Path, state: RunState, overwrite: bool = False) -> None:
        """Resume the results in `directory` if they have the settings of `state`."""
        self.directory = directory
        self.state = RunState.model_validate_json(state.model_dump_json())
        state_path = directory / STATE_FILE
        # An unrelated run.json must not cause the files beside it to be deleted.
        has_results = state_path.is_file() and _STATE_SIGNATURE in state_path.read_bytes()
        if has_results and overwrite:
            for name in _DIRECTORIES:
                shutil.rmtree(directory / name, ignore_errors=True)
            for name in _FILES:
                (directory / name).unlink(missing_ok=True)
        elif has_results:
            self.state.warnings = self._load_matching_state().warnings
        elif existing := [name for name in (*_FILES, *_DIRECTORIES) if (directory / name).exists()]:
            raise InvalidInput(
                f"{directory / existing[0]} exists and was not written by this command. Pass another --out."
            )
        for name in (MASK_DIRECTORY, OVERLAY_DIRECTORY):
            (directory / name).mkdir(parents=True, exist_ok=True)
        self.save_state()
        self._prepare_table()

    def get_sample_path(self, directory_name: str, index: int) -> Path:
        suffix = ".jpg" if directory_name == OVERLAY_DIRECTORY else ".png"
        return self.directory / directory_name / f"{index:06d}{suffix}"

    def iter_rows(self) -> Iterator[Row]:
        with (self.directory / TABLE_FILE).open(newline="", encoding="utf-8") as table:
            try:
                yield from map(Row.model_validate, csv.DictReader(table))
            except ValidationError, UnicodeDecodeError, csv.Error:
                raise InvalidInput(
                    f"{self.directory / TABLE_FILE} has been edited. Pass another --out, or --overwrite."
                ) from None

    def append_row(self, row: Row) -> None:
        with (self.directory / TABLE_FILE).open("ab") as table:
            table.write(_encode_csv([row.model_dump().values()]))

    def add_warnings(self, warnings: Iterable[str]) -> None:
        """Save new warnings immediately, because a resumed run does not encounter their cause again."""
        merged = list(dict.fromkeys([*self.state.warnings, *map(_escape_surrogates, warnings)]))
        if merged != self.state.warnings:
            self.state.warnings = merged
            self.save_state()

    def save_state(self) -> None:
        write_atomically(self.directory / STATE_FILE, self.state.model_dump_json(indent=2) + "\n")

    def _load_matching_state(self) -> RunState:
        remedy = "Pass another --out, or replace them with --overwrite."
        try:
            stored = RunState.model_validate_json((self.directory / STATE_FILE).read_bytes())
        except ValidationError:
            raise InvalidInput(
                f"{self.directory} has results that this version cannot resume. {remedy}"
            ) from None
        settings = self.state.settings
        if changed := [name for name in settings if stored.settings.get(name) != settings[name]]:
            raise InvalidInput(f"{self.directory} has results for another {' and '.join(changed)}. {remedy}")
        return stored

    def _prepare_table(self) -> None:
        """Drop a partially written row, and add any columns that the stored table lacks."""
        path, header = self.directory / TABLE_FILE, _encode_csv([Row.model_fields])
        with path.open("a+b") as table:
            table.seek(0)
            content = table.read()
            table.truncate(content.rfind(b"\n") + 1)
        if not content.startswith(header):
            rows = [
                row.model_copy(update={"thickness_mm": row.thickness_mm or None}) for row in self.iter_rows()
            ]
            write_atomically(path, header + _encode_csv(row.model_dump().values() for row in rows))


def _encode_csv(rows: Iterable[Iterable[object]]) -> bytes:
    write_csv(text := io.StringIO(), map(list, rows))
    return _escape_surrogates(text.getvalue()).encode()


def _escape_surrogates(text: str) -> str:
    """A file name that is not valid UTF-8 contains surrogates, which cannot be written."""
    return text.encode(errors="backslashreplace").decode()
