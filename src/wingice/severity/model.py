"""The served severity model: it dispatches each scenario to the model of ice in flight or on the ground."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from wingice.domain.conditions import Scenario
from wingice.domain.flight import PROBE_FLIGHT, Flight
from wingice.domain.ground import GroundConditions
from wingice.domain.severity import Severity
from wingice.severity.flight_model import FlightModel
from wingice.severity.ground.model import GroundIcingModel

_PROBE_GROUND = GroundConditions("KMSP 151253Z 05008KT 2SM -FZRA BR OVC005 M02/M03 A2992", exposure_s=3600)


class SeverityModel:
    """`directory` holds the in-flight model. The ground model is always the bundled one. Thread-safe."""

    def __init__(self, directory: Path) -> None:
        self.flight_model, self._ground_model = FlightModel(directory), GroundIcingModel()
        self.manifest = self.flight_model.manifest
        # Caches are keyed by this, so it covers both models.
        self.hash = hashlib.sha256(f"{self.manifest.hash} {self._ground_model.hash}".encode()).hexdigest()[
            :16
        ]

    def warm_up(self) -> None:
        """Load every booster now, and not during the first request."""
        self.predict([PROBE_FLIGHT, _PROBE_GROUND])

    def predict(self, scenarios: Sequence[Scenario]) -> list[Severity]:
        """Return one result per scenario, in order."""
        flights = [scenario for scenario in scenarios if isinstance(scenario, Flight)]
        flight_results = self.flight_model.predict(flights)
        if len(flights) == len(scenarios):
            return flight_results
        parked = [scenario for scenario in scenarios if isinstance(scenario, GroundConditions)]
        results = {Flight: iter(flight_results), GroundConditions: iter(self._ground_model.predict(parked))}
        return [next(results[type(scenario)]) for scenario in scenarios]
