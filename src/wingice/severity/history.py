"""The ice along a whole flight: `wingice.severity.accumulation`, vectorised over the rows of a log."""

import bisect
import itertools
import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wingice.domain.flight_log import FlightResult
from wingice.domain.severity import (
    FAA_INTENSITIES,
    FAA_THRESHOLDS_MM_H,
    ICE_TYPE_THRESHOLDS,
    ICE_TYPES,
    LEVEL_THRESHOLDS_MM,
    LEVELS,
    Level,
    Severity,
    classify_thickness,
)
from wingice.physics.airfoil import Array
from wingice.severity import flight_model
from wingice.severity.accumulation import (
    ACCUMULATION_NOTE,
    REFERENCE_EXPOSURE_S,
    clip_bounds,
    compute_equivalent_exposure_s,
)
from wingice.severity.encounter import Estimate, decode_out_of_range, round_significant
from wingice.severity.flight_log import FlightLog
from wingice.severity.model import SeverityModel


class ThicknessSeries(NamedTuple):
    thickness_mm: list[float]
    low_mm: list[float]
    high_mm: list[float]
    level: list[Level]


class IceHistory:
    """Each row of `log` holds until the next, and the last indefinitely. No ice grows before the first."""

    def __init__(self, model: SeverityModel, log: FlightLog) -> None:
        self._model, self._log, self._times_s = model.flight_model, log, np.array(log.times_s, float)
        # Arrays below have one column per segment: a row in which water reaches the wing.
        self._rows = np.flatnonzero([flight is not None for flight in log.flights])
        self._flights = [flight for flight in log.flights if flight is not None]
        self._durations_s = np.diff(self._times_s, append=self._times_s[-1])[self._rows]
        self._start_s = np.empty(len(self._rows))
        reference, start, end = np.empty((3, len(Estimate._fields), len(self._rows)))
        self._reference, self._end, dose_mm = Estimate(*reference), Estimate(*end), 0.0
        for first in range(0, len(self._rows), flight_model.CHUNK_ROWS):
            chunk = slice(first, first + flight_model.CHUNK_ROWS)
            batch, durations_s = self._model.prepare_batch(self._flights[chunk]), self._durations_s[chunk]
            reference[:, chunk] = batch.estimate(np.full_like(durations_s, REFERENCE_EXPOSURE_S))
            reference_mm = self._reference.high_mm[chunk]
            doses_mm = np.cumsum([dose_mm, *(reference_mm * durations_s / REFERENCE_EXPOSURE_S).tolist()])
            start_s = compute_equivalent_exposure_s(doses_mm[:-1], reference_mm, durations_s)
            start[:, chunk], end[:, chunk] = batch.estimate(start_s), batch.estimate(start_s + durations_s)
            self._start_s[chunk], dose_mm = start_s, doses_mm[-1]
        self._start_amounts, self._increments = start[:4], end[:4] - start[:4]
        by_row = np.zeros((4, len(self._times_s) + 1))
        by_row[:, self._rows + 1] = self._increments
        self._row_amounts = by_row.cumsum(axis=1)[:, :-1]

        is_icing = self._reference.high_mm > 0
        bits = np.bitwise_or.reduce(self._reference.out_of_range_bits[is_icing].astype(int))
        self.out_of_range = [name for name in decode_out_of_range(int(bits)) if name != "exposure_s"]
        examples = {flight.assumed: flight for flight in self._flights}.values()
        self.assumed: dict[str, float | str] = {
            name: getattr(flight, name) for flight in examples for name in flight.assumed
        }

    def sample(self, times_s: Sequence[float]) -> ThicknessSeries:
        """Return the ice at arbitrary times."""
        times = np.array(times_s, float)
        rows = np.maximum(self._times_s.searchsorted(times, side="right") - 1, 0)
        amounts = self._row_amounts[:, rows]
        is_growing = np.isin(rows, self._rows) & (times > self._times_s[rows])
        segments = self._rows.searchsorted(rows[is_growing])
        exposure_s = self._start_s[segments] + (times - self._times_s[rows])[is_growing]
        batch = self._model.prepare_batch([self._flights[index] for index in segments])
        amounts[:, is_growing] += batch.estimate(exposure_s)[:4] - self._start_amounts[:, segments]
        return _build_series(amounts)

    def build_result(self) -> FlightResult:
        """Return the ice at the time of each row."""
        series = _build_series(self._row_amounts)
        chords_m = np.array([flight.chord_m for flight in self._flights] or [1.0])
        chords_m = chords_m[np.maximum(self._rows.searchsorted(np.arange(len(self._times_s))) - 1, 0)]
        over_chord = round_significant(self._row_amounts[0] / (1000 * chords_m)).tolist()
        return FlightResult.model_construct(
            time_s=self._times_s.tolist(),
            predicted_thickness_mm=series.thickness_mm,
            predicted_low_mm=series.low_mm,
            predicted_high_mm=series.high_mm,
            level=series.level,
            thickness_over_chord=over_chord,
            total=self._summarise(over_chord[-1]),
        )

    def _summarise(self, thickness_over_chord: float) -> Severity:
        thickness_mm, low_mm, high_mm, section_mm2 = round_significant(
            clip_bounds(self._row_amounts[:, -1])
        ).tolist()
        level, added_mm = classify_thickness(thickness_mm), self._increments[0]
        has_grown = added_mm > 0
        length_mm, rate_mm_h = round_significant(
            np.array([self._end.covered_length_mm, self._reference.rate_mm_h])[:, has_grown].max(
                axis=1, initial=0
            )
        ).tolist()
        ice_type = None
        if level != "none":
            # A cloud's LWC is its mean up to the end of a run of equal rows, so that row stands for the run.
            run_ends = np.flatnonzero(
                [*itertools.starmap(operator.ne, itertools.pairwise(self._flights)), True]
            )
            fractions = self._end.freezing_fraction[run_ends].repeat(np.diff(run_ends, prepend=-1))
            freezing_fraction = np.average(np.minimum(fractions, 1), weights=added_mm)
            ice_type = ICE_TYPES[bisect.bisect_right(ICE_TYPE_THRESHOLDS, freezing_fraction)]
        out_of_range = [*self.out_of_range]
        min_exposure_s, max_exposure_s = self._model.manifest.checked_ranges["exposure_s"]
        if has_grown.any() and not min_exposure_s <= self._durations_s[has_grown].sum() <= max_exposure_s:
            out_of_range.append("exposure_s")
        return Severity(
            level=level,
            max_thickness_mm=thickness_mm,
            max_thickness_interval_mm=(low_mm, high_mm),
            covered_length_mm=length_mm,
            cross_section_mm2=section_mm2,
            ice_type=ice_type,
            rate_mm_h=rate_mm_h,
            faa_intensity=FAA_INTENSITIES[bisect.bisect_right([1e-12, *FAA_THRESHOLDS_MM_H], rate_mm_h)],
            out_of_range=out_of_range,
            assumed=self.assumed,
            notes=self._list_notes(level == "none" and high_mm >= LEVEL_THRESHOLDS_MM[0]),
            thickness_over_chord=thickness_over_chord,
        )

    def _list_notes(self, may_ice: bool) -> list[str]:
        flights, reference = self._log.flights[:-1], self._reference
        notes = [ACCUMULATION_NOTE] if any(flight != flights[0] for flight in flights) else []
        for cloud in dict.fromkeys(flight.cloud for flight in self._flights if flight.cloud):
            notes += flight_model.list_cloud_notes(cloud, distance_m=0)
        if (reference.mvd_um[self._increments[0] > 0] > flight_model.LARGE_DROP_MVD_UM).any():
            notes.append(flight_model.LARGE_DROP_NOTE)
        is_supercooled = np.array([flight.static_temperature_c < 0 for flight in self._flights], bool)
        if (is_supercooled & (reference.heating > 1) & (reference.lwc_g_m3 > 0)).any():
            notes.append(flight_model.RUNBACK_NOTE)
        if may_ice:
            notes.append(flight_model.NEAR_FREEZING_NOTE)
        return list(dict.fromkeys([*notes, *self._log.notes]))


def _build_series(amounts: Array) -> ThicknessSeries:
    thickness_mm, low_mm, high_mm = round_significant(clip_bounds(amounts[:3]))
    levels = [
        LEVELS[index] for index in np.searchsorted(LEVEL_THRESHOLDS_MM, thickness_mm, side="right").tolist()
    ]
    return ThicknessSeries(thickness_mm.tolist(), low_mm.tolist(), high_mm.tolist(), levels)
