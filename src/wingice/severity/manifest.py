"""The manifest of a severity model directory."""

from typing import Literal, Self

from pydantic import Field, model_validator

from wingice.registry.manifest import Manifest
from wingice.severity.boosters import BOOSTER_COLUMNS
from wingice.severity.migration import TABLE_FILE

# The leading columns of `FlightColumns`, which have a checked range, and their names in `out_of_range`.
CHECKED_INPUTS = {
    "lwc_g_m3": "lwc_g_m3",
    "mvd_um": "mvd_um",
    "exposure_s": "exposure_s",
    "airspeed_m_s": "airspeed_m_s",
    "static_temperature_c": "static_temperature_c",
    "chord_m": "chord_m",
    "pressure_pa": "pressure_pa",
    "aoa_deg": "aoa_deg",
    "nose_radius": "airfoil",
}


class SeverityManifest(Manifest):
    format_version: Literal[1, 2] = 2  # version 1 holds a table, version 2 boosters
    kind: Literal["severity"] = "severity"
    checked_ranges: dict[str, tuple[float, float]]  # over which the model was compared with measured ice
    interval_scale: float = Field(
        gt=0, lt=10
    )  # times `compute_error_scale`: the 90% interval's log half-width

    @model_validator(mode="after")
    def _check_completeness(self) -> Self:
        for name in [TABLE_FILE] if self.format_version == 1 else BOOSTER_COLUMNS:
            if name not in self.files:
                raise ValueError(f"files does not list {name}")
        for name in CHECKED_INPUTS:
            low, high = self.checked_ranges.get(name, (0, 0))
            if low >= high:
                raise ValueError(f"checked_ranges has no range for {name}")
        return self
