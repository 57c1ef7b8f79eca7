"""The ice that the severity model and the accretion solver predict during a run."""

import hashlib
import math
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from wingice.domain.conditions import Conditions
from wingice.domain.flight import EXPOSURE_FIELDS, Flight
from wingice.domain.severity import Level
from wingice.errors import InvalidConditions
from wingice.physics.airfoil import Array, resample_outline
from wingice.severity.flight_log import FlightLog
from wingice.severity.history import IceHistory
from wingice.severity.log_sheet import read_flight_log
from wingice.severity.model import SeverityModel

_AVERAGED_FIELDS = ("lwc_g_m3", "mvd_um", "airspeed_m_s", "static_temperature_c", "pressure_pa", "aoa_deg")


class Prediction(NamedTuple):
    thickness_mm: float
    low_mm: float
    high_mm: float
    level: Level


class PredictedShape(NamedTuple):
    clean_m: Array
    iced_m: Array
    uses_mean_conditions: bool


class Forecast:
    """Each row of conditions holds from its time until the next. No ice grows before the first."""

    def __init__(self, model: SeverityModel, log: FlightLog) -> None:
        self._model, self._log, self._history = model, log, IceHistory(model, log)
        self.model_hash = model.hash
        self.fingerprint = hashlib.sha256(ascii((model.hash, log.times_s, log.flights)).encode()).hexdigest()
        self.warnings = list(log.notes)
        if out_of_range := self._history.out_of_range:
            self.warnings.append(f"The prediction is not validated at this {', '.join(out_of_range)}.")
        if assumed := self._history.assumed:
            values = ", ".join(f"{name}={value}" for name, value in assumed.items())
            self.warnings.append(f"The prediction assumes {values}.")

    @classmethod
    def from_conditions(cls, model: SeverityModel, sheet: Path | None, defaults: Conditions) -> Self:
        """`defaults` supplies what the sheet lacks. Without a sheet, it holds from the first frame."""
        if defaults.parked or not defaults.get_specified().keys().isdisjoint(EXPOSURE_FIELDS):
            raise InvalidConditions(
                "A run's exposure is its own duration: omit --exposure-s, --exposure-min and --parked."
            )
        if sheet is not None:
            return cls(model, read_flight_log(sheet, defaults, is_open_ended=True))
        flight = Conditions(exposure_s=0).with_defaults(defaults.with_setup()).to_flight()
        return cls(model, FlightLog([0.0], [flight], []))

    def list_conditions(self) -> list[dict[str, Any]]:
        """Return each change of conditions, with defaults and setups resolved."""
        rows: list[dict[str, Any]] = []
        for index, (time_s, flight) in enumerate(zip(self._log.times_s, self._log.flights, strict=True)):
            if index == 0 or flight != self._log.flights[index - 1]:
                rows.append({"time_s": time_s} | (_describe_flight(flight) if flight else {"icing": False}))
        return rows

    def predict_thickness(self, time_s: float) -> Prediction:
        (thickness_mm,), (low_mm,), (high_mm,), (level,) = self._history.sample([time_s])
        return Prediction(thickness_mm, low_mm, high_mm, level)

    def simulate_shape(self, time_s: float) -> PredictedShape | None:
        """Run the solver up to `time_s`, under time-averaged conditions. None if no water has arrived."""
        from wingice.physics.solver.accretion import simulate

        durations_s = np.diff(np.minimum([*self._log.times_s, math.inf], time_s))
        segments = [
            (flight, duration_s)
            for flight, duration_s in zip(self._log.flights, durations_s.tolist(), strict=True)
            if flight and duration_s > 0
        ]
        if not segments:
            return None
        weights = [duration_s for _, duration_s in segments]
        flights = self._resolve_clouds([flight._replace(exposure_s=sum(weights)) for flight, _ in segments])
        means: dict[str, Any] = {
            name: float(np.average([getattr(flight, name) for flight in flights], weights=weights))
            for name in _AVERAGED_FIELDS
        }
        if not isinstance(flights[0].airfoil, str):  # the measured outline has its nose at the smallest x
            means["airfoil"] = tuple(map(tuple, resample_outline(flights[0].airfoil, 401).tolist()))
        clean, iced = simulate(flights[0]._replace(**means), [0, sum(weights)])
        return PredictedShape(clean.outline_m, iced.outline_m, len(set(flights)) > 1)

    def _resolve_clouds(self, flights: list[Flight]) -> list[Flight]:
        """Replace each named cloud by the water content and droplet size that the model assumes for it."""
        assumptions = (severity.assumed for severity in self._model.predict(flights))
        return [
            flight._replace(lwc_g_m3=float(assumed["lwc_g_m3"]), mvd_um=float(assumed["mvd_um"]), cloud=None)
            if flight.cloud
            else flight
            for flight, assumed in zip(flights, assumptions, strict=True)
        ]


def _describe_flight(flight: Flight) -> dict[str, Any]:
    fields = flight._asdict()
    if not isinstance(flight.airfoil, str):
        fields["airfoil"] = f"{len(flight.airfoil)} coordinates"
    return {
        name: round(value, 4) if isinstance(value, float) else value
        for name, value in fields.items()
        if name not in {"exposure_s", "assumed"} and value is not None and value is not False
    }
