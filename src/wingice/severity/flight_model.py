"""The model of ice in steady flight."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wingice.domain.flight import Cloud, Flight
from wingice.domain.severity import (
    FAA_INTENSITIES,
    FAA_THRESHOLDS_MM_H,
    ICE_TYPE_THRESHOLDS,
    ICE_TYPES,
    LEVEL_THRESHOLDS_MM,
    LEVELS,
    Severity,
)
from wingice.domain.units import MAX_EXPOSURE_S
from wingice.physics.airfoil import Array
from wingice.physics.envelopes import ENVELOPES, NAUTICAL_MILE_M
from wingice.severity import migration
from wingice.severity.boosters import BOOSTER_COLUMNS, VertexModel, load_boosters
from wingice.severity.encounter import (
    MIN_EXPOSURE_S,
    TEMPERATURE_ERROR_K,
    Encounters,
    Estimate,
    IntervalModel,
    decode_out_of_range,
    round_significant,
)
from wingice.severity.manifest import CHECKED_INPUTS, SeverityManifest

LARGE_DROP_MVD_UM = 50.0
LARGE_DROP_NOTE = "Drops this large can strike and freeze behind the protected part of a wing."
RUNBACK_NOTE = "Friction keeps the nose above freezing, but water may run back and freeze further aft."
NEAR_FREEZING_NOTE = (
    f"Ice forms if the air is {TEMPERATURE_ERROR_K:g} K colder than stated: see the interval."
)

CHUNK_ROWS = 2048  # keeps the working arrays in the processor's cache
_LEVEL_THRESHOLDS = np.array(LEVEL_THRESHOLDS_MM)
_FAA_THRESHOLDS = np.array([1e-12, *FAA_THRESHOLDS_MM_H])
_TYPE_THRESHOLDS = np.array(ICE_TYPE_THRESHOLDS)
_OUT_OF_RANGE = [decode_out_of_range(bits) for bits in range(2 ** len(CHECKED_INPUTS))]


class FlightBatch(NamedTuple):
    groups: list[tuple[list[int], Encounters]]  # each with the indices of its flights

    def estimate(self, exposure_s: Array) -> Array:
        """Return a row for each field of `Estimate`, and a column for each flight."""
        fields = np.empty((len(Estimate._fields), len(exposure_s)))
        for indices, encounters in self.groups:
            columns = np.array(indices)
            fields[:, columns] = encounters.estimate(exposure_s[columns])
        return fields


class FlightModel:
    """Verifies its files when constructed, and loads the boosters on first use. Thread-safe."""

    def __init__(self, directory: Path) -> None:
        self.manifest = SeverityManifest.read(directory)
        self._interval, self._lock = IntervalModel(self.manifest), threading.Lock()
        self._vertex_model: VertexModel | None = None
        self._table = migration.read_table(directory) if self.manifest.format_version == 1 else None
        self._contents = {
            name: (directory / name).read_bytes() for name in BOOSTER_COLUMNS if self._table is None
        }

    def load_boosters(self) -> VertexModel:
        with self._lock:
            if self._vertex_model is None:
                if self._table is not None:
                    self._contents = migration.migrate_table(
                        self._table, self.manifest.files[migration.TABLE_FILE]
                    )
                self._vertex_model = load_boosters(self._contents)
                self._table, self._contents = None, {}
            return self._vertex_model

    def predict(self, flights: Sequence[Flight]) -> list[Severity]:
        """Return one result per flight. Raises InvalidConditions for coordinates that are not an airfoil."""
        results: dict[int, Severity] = {}
        for start in range(0, len(flights), CHUNK_ROWS):
            for indices, encounters in self.prepare_batch(flights[start : start + CHUNK_ROWS]).groups:
                indices = [start + index for index in indices]
                results.update(
                    zip(indices, _grade_chunk([flights[i] for i in indices], encounters), strict=True)
                )
        return [results[index] for index in range(len(flights))]

    def prepare_batch(self, flights: Sequence[Flight]) -> FlightBatch:
        """Compute all that does not depend on exposure."""
        groups: dict[tuple[Cloud | None, bool], list[int]] = defaultdict(list)
        for index, flight in enumerate(flights):
            groups[flight.cloud, flight.holding].append(index)
        return FlightBatch(
            [
                (indices, Encounters(self.load_boosters(), self._interval, [flights[i] for i in indices]))
                for indices in groups.values()
            ]
        )


def _grade_chunk(flights: list[Flight], encounters: Encounters) -> Iterator[Severity]:
    estimate, next_level_s = encounters.estimate_with_next_level(_LEVEL_THRESHOLDS)
    remaining_s = np.maximum(next_level_s - encounters.exposure_s, MIN_EXPOSURE_S)
    over_chord = estimate.thickness_mm / [1000 * flight.chord_m for flight in flights]
    rounded = round_significant(
        np.array([*estimate[:6], remaining_s * (next_level_s <= MAX_EXPOSURE_S), over_chord])
    )
    grades = (
        _LEVEL_THRESHOLDS.searchsorted(rounded[0], side="right"),
        _FAA_THRESHOLDS.searchsorted(rounded[5], side="right"),
        _TYPE_THRESHOLDS.searchsorted(estimate.freezing_fraction, side="right"),
        estimate.out_of_range_bits,
    )
    values = np.array([*rounded, estimate.lwc_g_m3, estimate.mvd_um, estimate.heating])
    return map(_build_severity, flights, values.T.tolist(), np.array(grades).T.tolist(), strict=True)


def _build_severity(flight: Flight, values: list[float], grades: list[int]) -> Severity:
    thickness_mm, low_mm, high_mm, section_mm2, length_mm, rate_mm_h, remaining_s, over_chord = values[:8]
    lwc_g_m3, mvd_um, heating = values[8:]
    level, intensity, ice_type, out_of_range_bits = grades
    assumed = {name: getattr(flight, name) for name in flight.assumed}
    notes = []
    if flight.cloud:
        assumed.update(lwc_g_m3=round(lwc_g_m3, 3), mvd_um=mvd_um)
        notes = list_cloud_notes(
            flight.cloud, 0 if flight.holding else flight.airspeed_m_s * flight.exposure_s
        )
    elif mvd_um > LARGE_DROP_MVD_UM and level:
        notes = [LARGE_DROP_NOTE]
    if heating > 1 and flight.static_temperature_c < 0 and lwc_g_m3 > 0:
        notes.append(RUNBACK_NOTE)
    if heating > 1 and not level and high_mm >= LEVEL_THRESHOLDS_MM[0]:
        notes.append(NEAR_FREEZING_NOTE)
    return Severity(
        level=LEVELS[level],
        max_thickness_mm=thickness_mm,
        max_thickness_interval_mm=(low_mm, high_mm),
        covered_length_mm=length_mm,
        cross_section_mm2=section_mm2,
        ice_type=ICE_TYPES[ice_type] if level else None,
        rate_mm_h=rate_mm_h,
        faa_intensity=FAA_INTENSITIES[intensity],
        time_to_next_level_s=remaining_s if remaining_s and level < len(LEVEL_THRESHOLDS_MM) else None,
        out_of_range=_OUT_OF_RANGE[out_of_range_bits],
        assumed=assumed,
        notes=notes,
        thickness_over_chord=over_chord,
    )


def list_cloud_notes(cloud: Cloud, distance_m: float) -> list[str]:
    if cloud in ("stratiform", "cumuliform"):
        notes = [
            f"This is the worst point of the {cloud} envelope of 14 CFR 25 Appendix C, "
            "which leaves out freezing drizzle and freezing rain."
        ]
    else:
        notes = [
            f"This is the worse of the two {cloud.replace('_', ' ')} spectra of 14 CFR 25 Appendix O, "
            "each represented by its median diameter.",
            LARGE_DROP_NOTE,
        ]
    max_extent_nmi = ENVELOPES[cloud].extent_nmi[-1]
    if distance_m > max_extent_nmi * NAUTICAL_MILE_M:
        notes.append(
            f"The envelope ends at {max_extent_nmi:g} nmi. Its water there is kept for the whole flight."
        )
    return notes
