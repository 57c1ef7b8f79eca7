"""Ice growth over exposure, as arrays: the closed form's rime thickness times the model's correction."""

from typing import NamedTuple, Self

import numpy as np

from wingice.domain.severity import LEVEL_THRESHOLDS_MM
from wingice.physics.airfoil import Array, Indices
from wingice.physics.envelopes import Envelope
from wingice.physics.properties import compute_accumulation_m
from wingice.physics.stagnation import FREEZING, FlightColumns, StagnationPoint
from wingice.severity.boosters import VertexModel
from wingice.severity.lattice import Simplex

MIN_THICKNESS_MM = LEVEL_THRESHOLDS_MM[0]
_PERIMETER_CHORDS = 2.0
_MAX_SECANT_STEPS, _SECANT_TOLERANCE = 6, 0.01
# Below this extent factor, LWC falls almost as fast as distance grows. The collected mass stays exact, but the
# freezing fraction is held, or the loss of horns could make a longer flight's ice thinner.
_MIN_WETNESS_FACTOR = 0.325


class IceGeometry(NamedTuple):
    thickness_mm: Array
    covered_length_mm: Array
    cross_section_mm2: Array
    freezing_fraction: Array
    lwc_g_m3: Array


def compute_width_scales(thickness_mm: Array, radius_m: Array) -> Array:
    """Return the factors that turn the model's two widths into the covered length and the cross-section.

    The first is the distance over which a Gaussian deposit of this height exceeds `MIN_THICKNESS_MM`.
    """
    extent = np.log(np.maximum(thickness_mm / MIN_THICKNESS_MM, 1)) ** 0.5
    return np.asarray(np.array([extent, thickness_mm]) * (radius_m * 1000))


def compute_error_scale(thickness_mm: Array, freezing_fraction: Array) -> Array:
    """Return the relative size of the error: larger for glaze, and for ice too thin to measure well."""
    return np.asarray(1 + 1 / (1 + (freezing_fraction / 0.2) ** 2) + 1.5 / (1 + (thickness_mm / 4) ** 2))


class Growth:
    """The ice of `flights` at any exposure. With an `envelope`, LWC falls as the distance flown grows."""

    def __init__(
        self,
        model: VertexModel,
        flights: FlightColumns,
        envelope: Envelope | None = None,
        stagnation: StagnationPoint | None = None,
    ) -> None:
        self._model, self._envelope = model, envelope
        self.flights, self.stagnation = flights, stagnation or StagnationPoint(flights)

    def select_rows(self, indices: Indices) -> Self:
        flights, stagnation = self.flights.select_rows(indices), self.stagnation.select_rows(indices)
        return type(self)(self._model, flights, self._envelope, stagnation)

    def replace_flights(self, flights: FlightColumns) -> Self:
        return type(self)(self._model, flights, self._envelope)

    def predict_thickness_mm(self, exposure_s: Array) -> Array:
        rime_m, groups = self._compute_groups(self._compute_lwc_g_m3(exposure_s), exposure_s)
        return np.asarray(
            1000 * rime_m * np.exp(Simplex(groups).interpolate_thickness(self._model.thickness))
        )

    def predict_geometry(self, exposure_s: Array) -> IceGeometry:
        flights, lwc_g_m3 = self.flights, self._compute_lwc_g_m3(exposure_s)
        rime_m, groups = self._compute_groups(lwc_g_m3, exposure_s)
        simplex = Simplex(groups)
        thickness_mm = 1000 * rime_m * np.exp(simplex.interpolate_thickness(self._model.thickness))
        widths = np.exp(simplex.interpolate(self._model.widths)).T
        length_mm, section_mm2 = compute_width_scales(thickness_mm, self.stagnation.radius_m) * widths
        chord_mm = 1000 * flights.chord_m
        frontal_mm = chord_mm * (flights.depth + np.abs(np.radians(flights.aoa_deg))) + thickness_mm
        available_mm2 = 1000 * compute_accumulation_m(lwc_g_m3, flights.airspeed_m_s, exposure_s) * frontal_mm
        return IceGeometry(
            thickness_mm,
            np.minimum(length_mm, _PERIMETER_CHORDS * chord_mm),
            np.minimum(section_mm2, available_mm2),
            np.exp(groups[:, FREEZING]),
            lwc_g_m3,
        )

    def solve_exposure_s(self, target_mm: Array, known_s: Array, known_mm: Array) -> Array:
        """Return the exposure that gives `target_mm`, by the secant method in logarithms from an earlier point."""
        log_target, log_time = np.log(target_mm), np.log(known_s)
        residual, slope = log_target - np.log(known_mm + 1e-30), np.ones_like(known_s)
        tolerance = _SECANT_TOLERANCE * np.minimum(np.abs(residual), 1)
        is_active = (known_mm > 0) & (known_mm < target_mm)
        for _ in range(_MAX_SECANT_STEPS):
            if not is_active.any():
                break
            # A converged row takes no further step, so that its result does not depend on the other rows.
            step = np.minimum(residual / slope, 20) * is_active
            log_time = log_time + step
            previous, residual = (
                residual,
                log_target - np.log(self.predict_thickness_mm(np.exp(log_time)) + 1e-30),
            )
            secant = np.minimum(np.maximum((previous - residual + 1e-9) / (step + 1e-9), 0.1), 2)
            slope = np.where(is_active, secant, slope)
            is_active &= np.abs(residual) > tolerance
        return np.asarray(np.exp(log_time + np.minimum(residual / slope, 20)))

    def _compute_groups(self, lwc_g_m3: Array, exposure_s: Array) -> tuple[Array, Array]:
        if self._envelope is None:
            return self.stagnation.compute_groups(lwc_g_m3, exposure_s)
        effective_g_m3 = np.maximum(lwc_g_m3, _MIN_WETNESS_FACTOR * self.flights.lwc_g_m3)
        return self.stagnation.compute_groups(effective_g_m3, exposure_s * lwc_g_m3 / effective_g_m3)

    def _compute_lwc_g_m3(self, exposure_s: Array) -> Array:
        if self._envelope is None:
            return self.flights.lwc_g_m3
        return self.flights.lwc_g_m3 * self._envelope.compute_extent_factor(
            self.flights.airspeed_m_s * exposure_s
        )
