"""Time-stepping of ice growth: each step recomputes the flow on the current shape."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wingice.domain.flight import Flight
from wingice.domain.severity import LEVEL_THRESHOLDS_MM
from wingice.domain.units import ZERO_C_K
from wingice.errors import InvalidConditions
from wingice.physics import properties as p
from wingice.physics.airfoil import Array, resample_outline, to_given_axes
from wingice.physics.section import measure_section
from wingice.physics.solver import droplets, flow, freezing, surface
from wingice.physics.solver.surface import Front, Points
from wingice.physics.stagnation import FREEZING, FlightColumns, StagnationPoint

# Fractions of the iced nose's size, which is the clean radius plus a fraction of the ice thickness.
_PANEL, _STEP = 0.13, 0.2
_GROWTH_BLUR, _TRANSFER_BLUR = 0.2, 0.6
_SIZE_PER_THICKNESS = 0.5
_STRETCH = 0.08  # panel length gained per distance behind the nose
_MARKERS_PER_PANEL = 3
_MAX_THICKNESS_CHORDS = 1.0
# Unseparated potential flow lets a horn in the suction peak collect and freeze ever more water.
_MAX_THICKNESS_PER_ACCUMULATION = 1.1  # the largest of NASA's 120 measured conditions is 1.04
_MAX_GROWTH_ACCELERATION = 3.0  # mean growth rate over initial growth rate
_MIN_RUNAWAY_MM = 1.0


class SolverLimitExceeded(InvalidConditions):
    """The ice shape is outside the range in which the solver is valid."""


class WaterBudget(NamedTuple):
    """In kg per metre of span."""

    struck: float = 0.0
    splashed: float = 0.0
    evaporated: float = 0.0
    shed: float = 0.0
    frozen: float = 0.0


class IceShape(NamedTuple):
    """The ice at one time. `cross_section_mm2` is measured from the outline, independently of `water`."""

    exposure_s: float
    outline_m: Array
    max_thickness_mm: float
    covered_length_mm: float
    cross_section_mm2: float
    water: WaterBudget


def simulate(
    flight: Flight, times_s: Sequence[float] = (), *, panel_scale: float = 1.0, step_scale: float = 1.0
) -> list[IceShape]:
    """Return the ice at each of `times_s` (default: the end of the exposure). Scales below 1 refine it.

    Outlines are in the axes of `flight.airfoil`. Raises `SolverLimitExceeded` for a runaway horn.
    """
    accretion = Accretion(flight, panel_scale, step_scale)
    shapes = list(accretion.iterate_shapes(sorted(times_s) or [flight.exposure_s]))
    for shape in shapes:
        accretion.check_runaway(shape)
    return shapes


class Accretion:
    def __init__(self, flight: Flight, panel_scale: float = 1.0, step_scale: float = 1.0) -> None:
        if flight.lwc_g_m3 is None or flight.mvd_um is None:
            raise InvalidConditions("The solver requires lwc_g_m3 and mvd_um; it does not accept cloud.")
        self._flight, self._panel_scale, self._step_scale = flight, panel_scale, step_scale
        self._spray = droplets.Spray(
            [(fraction, ratio * flight.mvd_um * 1e-6) for fraction, ratio in droplets.LANGMUIR_D],
            flight.lwc_g_m3 / 1000,
            flight.airspeed_m_s,
            p.compute_air_density_kg_m3(flight.static_temperature_c, flight.pressure_pa),
            p.compute_air_viscosity_pa_s(flight.static_temperature_c),
        )
        sound_m_s = math.sqrt(1.4 * p.AIR_GAS_CONSTANT_J_KG_K * (flight.static_temperature_c + ZERO_C_K))
        self._mach = min(flight.airspeed_m_s / sound_m_s, 0.9)
        columns = FlightColumns.from_flights([flight])
        groups = StagnationPoint(columns).compute_groups(columns.lwc_g_m3, columns.exposure_s)[1]
        self._grain_m = freezing.compute_roughness_m(math.exp(groups[0, FREEZING]))
        self._radius = measure_section(flight.airfoil).nose_radius
        self._thickness = 0.0
        dense = surface.close_trailing_edge(surface.to_complex(resample_outline(flight.airfoil, 1601)))
        stations = surface.distribute_stations(dense, self._compute_spacing(dense) / _MARKERS_PER_PANEL)
        self._clean: Points = np.interp(stations, surface.compute_arc_length(dense), dense)
        self._initial_velocity = self._compute_growth(self._clean)[0]

    def check_runaway(self, shape: IceShape) -> None:
        """Raise `SolverLimitExceeded` if `shape` grew faster than real ice does."""
        accumulation_mm = 1000 * p.compute_accumulation_m(
            1000 * self._spray.lwc_kg_m3, self._spray.airspeed_m_s, shape.exposure_s
        )
        linear_mm = np.abs(self._initial_velocity).max() * shape.exposure_s * self._flight.chord_m * 1000
        limit_mm = min(
            _MAX_THICKNESS_PER_ACCUMULATION * accumulation_mm, _MAX_GROWTH_ACCELERATION * linear_mm
        )
        if shape.max_thickness_mm > max(limit_mm, _MIN_RUNAWAY_MM):
            raise SolverLimitExceeded(
                f"Runaway horn: {shape.max_thickness_mm:.1f} mm at exposure_s={shape.exposure_s:.0f} exceeds "
                f"the plausible {limit_mm:.1f} mm. The solver's flow does not separate, so it has no valid "
                "shape for these conditions. Use `wingice severity` for the thickness."
            )

    def iterate_shapes(self, times_s: Sequence[float]) -> Iterator[IceShape]:
        """Integrate by the midpoint method, predicting the half step with the previous step's velocity."""
        chord_m, origin = self._flight.chord_m, surface.compute_arc_length(self._clean)
        front = Front(self._clean, origin, self._initial_velocity)
        elapsed_s, water, depth = 0.0, np.zeros(len(WaterBudget._fields)), np.zeros(len(origin))
        for time_s in times_s:
            while elapsed_s < time_s:
                max_step_s = (
                    _STEP * self._step_scale * self._nose_size / (np.abs(front.velocity).max() + 1e-30)
                )
                step_s = min(max_step_s, time_s - elapsed_s)
                velocity, rates = self._compute_growth(front.points + front.velocity * step_s / 2)
                elapsed_s, water = min(elapsed_s + max_step_s, time_s), water + rates * step_s
                gain = WaterBudget(*water).frozen / p.ICE_DENSITY_KG_M3 / chord_m**2
                move = velocity * step_s
                move *= _solve_displacement_scale(
                    front.points, move, surface.compute_area(self._clean) + gain
                )
                depth += np.interp(origin, front.origin, np.abs(move))
                front = Front(front.points + move, front.origin, velocity)
                self._thickness = float(surface.compute_distances(front.points, self._clean).max())
                if self._thickness > _MAX_THICKNESS_CHORDS:
                    raise SolverLimitExceeded(
                        f"The ice is thicker than the chord after {elapsed_s:.0f} s. Reduce the exposure."
                    )
                front = front.remesh(self._compute_spacing(front.points) / _MARKERS_PER_PANEL)
            yield self._measure_shape(time_s, front, depth, WaterBudget(*water.tolist()))

    @property
    def _nose_size(self) -> float:
        return self._radius + _SIZE_PER_THICKNESS * self._thickness

    def _compute_spacing(self, points: Points) -> Array:
        return self._panel_scale * surface.compute_spacing(
            points.real, _PANEL * self._nose_size, self._radius, _STRETCH
        )

    def _compute_growth(self, markers: Points) -> tuple[Points, Array]:
        """Return each marker's velocity in chords per second, and the rate of each `WaterBudget` field."""
        flight, spray, position = self._flight, self._spray, surface.compute_arc_length(markers)
        stations = surface.distribute_stations(markers, self._compute_spacing(markers))
        air = flow.solve_flow(np.interp(stations, position, markers), flight.aoa_deg)
        middles, lengths_m = (stations[1:] + stations[:-1]) / 2, air.lengths * flight.chord_m
        # Smoothing models roughness and the water film; its width is independent of the panel size.
        blur, wide_blur = (
            surface.build_smoothing_matrix(
                middles,
                air.lengths,
                surface.compute_spacing(air.x, share * self._nose_size, self._radius, _STRETCH),
            )
            for share in (_GROWTH_BLUR, _TRANSFER_BLUR)
        )

        flux = spray.lwc_kg_m3 * spray.airspeed_m_s * lengths_m
        struck, retained = (
            beta * flux for beta in droplets.compute_collection_efficiency(air, spray, flight.chord_m)
        )
        balance = self._balance_mass(air, blur @ (air.circulation / air.lengths), wide_blur, retained)
        rate = blur @ (balance.frozen / lengths_m) / (p.ICE_DENSITY_KG_M3 * flight.chord_m)
        normal = blur @ (-1j * np.diff(air.nodes) / air.lengths)
        velocity = np.interp(position, middles, rate * normal / np.abs(normal))
        velocity[[0, -1]] = 0
        rates = WaterBudget(
            struck.sum(), (struck - retained).sum(), balance.evaporated, balance.shed, balance.frozen.sum()
        )
        return velocity, np.array(rates)

    def _balance_mass(self, air: flow.Flow, speed: Array, blur: Array, caught: Array) -> freezing.MassBalance:
        """Solve the mass balance along each side of the stagnation point, which splits its panel in two."""
        flight, spray = self._flight, self._spray
        node = int(np.clip(np.argmin(np.cumsum(speed * air.lengths)), 1, len(speed) - 3))
        position = node + 0.5 + float(np.clip(speed[node] / (speed[node] - speed[node + 1] - 1e-30), 0, 1))
        split, fraction = int(position), min(max(position % 1, 1e-3), 1 - 1e-3)
        sides, transfer = [], np.zeros(len(speed))
        for panels, part in (
            (np.arange(split, -1, -1), fraction),
            (np.arange(split, len(speed)), 1 - fraction),
        ):
            parts, side = np.ones(len(panels)), np.abs(speed[panels])
            parts[0] = part
            lengths_m = air.lengths[panels] * parts * flight.chord_m
            side[0] = side[1] * lengths_m[0] / (2 * lengths_m[0] + lengths_m[1])
            side_m_s = flow.correct_compressibility(side + 1e-9, self._mach) * flight.airspeed_m_s
            transfer[panels] += parts * freezing.compute_heat_transfer_w_m2_k(
                lengths_m, side_m_s, spray.air_density_kg_m3, spray.air_viscosity_pa_s, self._grain_m
            )
            sides.append((panels, lengths_m, side_m_s, caught[panels] * parts))
        transfer = blur @ transfer
        frozen, evaporated, shed = np.zeros(len(speed)), 0.0, 0.0
        for panels, lengths_m, side_m_s, water in sides:
            balance = freezing.solve_messinger_balance(flight, lengths_m, side_m_s, transfer[panels], water)
            frozen[panels] += balance.frozen
            evaporated, shed = evaporated + balance.evaporated, shed + balance.shed
        return freezing.MassBalance(frozen, evaporated, shed)

    def _measure_shape(self, time_s: float, front: Front, depth: Array, water: WaterBudget) -> IceShape:
        chord_mm = self._flight.chord_m * 1000
        excess = depth * chord_mm - LEVEL_THRESHOLDS_MM[0]
        low, high = np.minimum(excess[1:], excess[:-1]), np.maximum(excess[1:], excess[:-1])
        covered = np.clip(high / (high - low + 1e-30), 0, 1) @ np.abs(np.diff(self._clean))
        return IceShape(
            time_s,
            to_given_axes(self._flight.airfoil, surface.to_xy(front.points)) * self._flight.chord_m,
            self._thickness * chord_mm,
            float(covered) * chord_mm,
            (surface.compute_area(front.points) - surface.compute_area(self._clean)) * chord_mm**2,
            water,
        )


def _solve_displacement_scale(points: Points, move: Points, target_area: float) -> float:
    """Solve for the scale of `move`, near 1, at which the outline encloses `target_area`."""
    scale = 1.0
    for _ in range(3):
        area = surface.compute_area(points + scale * move)
        slope = (surface.compute_area(points + (scale + 0.01) * move) - area) / 0.01
        scale = min(max(scale + (target_area - area) / slope, 0.5), 1.5) if slope > 0 else 1.0
    return scale
