"""Ice and its interval for flights that share a cloud, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wingice.domain.flight import Flight
from wingice.physics.airfoil import Array, Indices
from wingice.physics.envelopes import ENVELOPES
from wingice.physics.stagnation import FlightColumns
from wingice.severity.boosters import VertexModel
from wingice.severity.growth import Growth, IceGeometry, compute_error_scale
from wingice.severity.manifest import CHECKED_INPUTS, SeverityManifest

MIN_EXPOSURE_S = 1e-3  # a rate exists at zero exposure
TEMPERATURE_ERROR_K = 2.0
# With more net cooling than this, the temperature error moves thickness by less than the calibrated interval.
_NEAR_FREEZING_COOLING_K = 14.0
# What an assumed value, or an input out of range, adds to the square of the interval's relative width. These
# are not calibrated: no measured ice lies there.
_ASSUMED_VARIANCE = {"pressure_pa": 0.2, "aoa_deg": 0.3, "airfoil": 0.5, "exposure_s": 0.0}
_BOUNDARY_VARIANCE, _FAR_VARIANCE = 0.3, 4.0
_CANDIDATE_COUNT = 3  # thickest points of an envelope, of which one reaches the next level first
_INPUT_BITS = 2 ** np.arange(len(CHECKED_INPUTS))


class Estimate(NamedTuple):
    """One value per flight, not rounded. The first four can be summed over the segments of a flight."""

    thickness_mm: Array
    low_mm: Array
    high_mm: Array
    cross_section_mm2: Array
    covered_length_mm: Array
    rate_mm_h: Array
    freezing_fraction: Array
    lwc_g_m3: Array
    mvd_um: Array
    heating: Array
    out_of_range_bits: Array


def decode_out_of_range(bits: int) -> list[str]:
    return [name for bit, name in enumerate(CHECKED_INPUTS.values()) if bits >> bit & 1]


class IntervalModel:
    """The calibrated 90% interval, widened for assumed values and for inputs outside the checked ranges."""

    def __init__(self, manifest: SeverityManifest) -> None:
        self._scale = manifest.interval_scale
        self._low, self._high = np.array([manifest.checked_ranges[name] for name in CHECKED_INPUTS]).T
        # An input is far out at a third of a positive quantity's minimum, or a whole range beyond a bound.
        self._far_below = np.where(self._low > 0, self._low * 2 / 3, self._high - self._low)
        self._far_above = np.where(self._low > 0, self._high * 2, self._high - self._low)
        self._far_below[list(CHECKED_INPUTS).index("exposure_s")] *= 20  # the error scale covers thin ice

    def compute_factor(
        self, ice: IceGeometry, flights: FlightColumns, variance: Array
    ) -> tuple[Array, Array]:
        """Return the ratio of the upper bound to the thickness, and the inputs out of range as bits."""
        inputs = np.array(flights[: len(CHECKED_INPUTS)]).T
        excess = np.maximum((self._low - inputs) / self._far_below, (inputs - self._high) / self._far_above)
        is_outside = excess > 0
        range_variance = is_outside * (_BOUNDARY_VARIANCE + _FAR_VARIANCE * np.minimum(excess, 1))
        half_width = self._scale * compute_error_scale(ice.thickness_mm, ice.freezing_fraction)
        half_width *= (1 + variance + range_variance.sum(axis=1)) ** 0.5
        return np.exp(np.minimum(half_width, 2)), is_outside @ _INPUT_BITS


class Encounters:
    """Flights with equal `cloud` and `holding`. Each is evaluated at the worst point of its cloud's envelope."""

    def __init__(self, model: VertexModel, interval: IntervalModel, flights: Sequence[Flight]) -> None:
        self._interval = interval
        self._variance = np.array(
            [sum(map(_ASSUMED_VARIANCE.__getitem__, flight.assumed)) for flight in flights]
        )
        columns = FlightColumns.from_flights(flights)
        self.exposure_s = columns.exposure_s
        envelope = ENVELOPES[flights[0].cloud] if flights[0].cloud else None
        self._point_count = len(envelope.mvd_um) if envelope else 1
        if envelope:
            columns = FlightColumns(*np.repeat(columns, self._point_count, axis=1))._replace(
                lwc_g_m3=envelope.interpolate_lwc_g_m3(columns.static_temperature_c).ravel(),
                mvd_um=np.tile(envelope.mvd_um, len(flights)),
            )
        self._growth = Growth(model, columns, None if flights[0].holding else envelope)

    def estimate(self, exposure_s: Array) -> Estimate:
        return self._estimate_ranked(exposure_s)[0]

    def estimate_with_next_level(self, thresholds_mm: Array) -> tuple[Estimate, Array]:
        """Estimate at each flight's own exposure, and return the exposure at the next of `thresholds_mm`."""
        estimate, ranking, thickness_mm = self._estimate_ranked(self.exposure_s)
        level = thresholds_mm.searchsorted(round_significant(estimate.thickness_mm), side="right")
        growth, known_s = self._growth, np.maximum(self.exposure_s, MIN_EXPOSURE_S)
        target_mm = thresholds_mm.take(level, mode="clip")
        if ranking is None:
            return estimate, growth.solve_exposure_s(target_mm, known_s, thickness_mm)
        candidates = ranking[:, :_CANDIDATE_COUNT]
        count, indices = candidates.shape[1], candidates.ravel()
        next_s = growth.select_rows(indices).solve_exposure_s(
            target_mm.repeat(count), known_s.repeat(count), thickness_mm[indices]
        )
        return estimate, next_s.reshape(-1, count).min(axis=1)

    def _estimate_ranked(self, exposure_s: Array) -> tuple[Estimate, Indices | None, Array]:
        """Also return each flight's envelope points, thickest first, and the thickness at every point."""
        positive_s = np.maximum(exposure_s, MIN_EXPOSURE_S)
        growth, ranking, all_thickness_mm = self._growth, None, None
        if self._point_count > 1:
            all_thickness_mm = growth.predict_thickness_mm(positive_s.repeat(self._point_count))
            # Where nothing freezes, the point that collects most water is the worst at a lower temperature.
            score = all_thickness_mm + 1e-15 * growth.flights.lwc_g_m3 * growth.stagnation.efficiency
            ranking = (-score).reshape(-1, self._point_count).argsort(axis=1, kind="stable")
            ranking += self._point_count * np.arange(len(exposure_s))[:, None]
            growth = growth.select_rows(ranking[:, 0])
        ice = growth.predict_geometry(positive_s)
        inputs = growth.flights._replace(lwc_g_m3=ice.lwc_g_m3, exposure_s=exposure_s)
        factor, out_of_range_bits = self._interval.compute_factor(ice, inputs, self._variance)
        low_mm, high_mm = ice.thickness_mm / factor, ice.thickness_mm * factor
        _widen_near_freezing(growth, positive_s, low_mm, high_mm)
        amounts = np.array([ice.thickness_mm, low_mm, high_mm, ice.cross_section_mm2, ice.covered_length_mm])
        amounts *= exposure_s > 0
        estimate = Estimate._make(
            (
                *amounts,
                ice.thickness_mm * 3600 / positive_s,
                ice.freezing_fraction,
                ice.lwc_g_m3,
                inputs.mvd_um,
                growth.stagnation.heating,
                out_of_range_bits,
            )
        )
        return estimate, ranking, ice.thickness_mm if all_thickness_mm is None else all_thickness_mm


def _widen_near_freezing(growth: Growth, exposure_s: Array, low_mm: Array, high_mm: Array) -> None:
    """Extend the bounds, in place, to the thickness at `TEMPERATURE_ERROR_K` warmer and colder."""
    is_near = growth.stagnation.net_cooling_k < _NEAR_FREEZING_COOLING_K
    if not is_near.any():
        return
    indices = np.flatnonzero(is_near & (growth.flights.static_temperature_c < TEMPERATURE_ERROR_K))
    pairs = indices.repeat(2)
    flights = growth.flights.select_rows(pairs)
    flights.static_temperature_c[0::2] += TEMPERATURE_ERROR_K
    flights.static_temperature_c[1::2] -= TEMPERATURE_ERROR_K
    thickness_mm = growth.replace_flights(flights).predict_thickness_mm(exposure_s[pairs])
    low_mm[indices] = np.minimum(low_mm[indices], thickness_mm[0::2])
    high_mm[indices] = np.maximum(high_mm[indices], thickness_mm[1::2])


def round_significant(values: Array) -> Array:
    """Round to four significant figures. With fewer, rounding alone would make thin ice jump."""
    scale = 10 ** np.maximum(3 - np.floor(np.log10(np.maximum(values, 1e-9))), 0)
    return np.asarray(np.rint(values * scale) / scale)
