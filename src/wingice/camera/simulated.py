"""Simulated cameras whose generated wings ice up and are de-iced in a repeating cycle."""

from typing import Literal, NamedTuple

import numpy as np
import simplejpeg

from wingice import synth
from wingice.camera.config import CameraEntry
from wingice.domain.conditions import SETUPS, Conditions
from wingice.domain.request import SegmentOptions
from wingice.imaging.decode import Pixels
from wingice.synth.effects import add_sensor_noise

_SIZE = (768, 432)
_CYCLE_S, _GROWTH_S, _ICED_S, _FAULT_S = 240, 70, 150, 90
_GROWTH_STAGE_COUNT = 20  # frames within a stage differ only in sensor noise
_TUNNEL_EXPOSURE_S = 480
_TUNNEL_CONDITIONS = Conditions(lwc_g_m3=0.55, mvd_um=20).with_defaults(SETUPS["paper"])


class Scenario(NamedTuple):
    name: str
    seed: int
    view: str
    surface: str
    ice: str
    start_s: float  # of its ice or its fault
    fault: Literal["freezes", "goes_dark"] | None = None


SCENARIOS = (
    Scenario("Stand 1", 20, "stand", "grey", "snow", -30),
    Scenario("Stand 2", 33, "stand", "metal", "snow", 2),
    Scenario("Stand 3", 32, "stand", "grey", "snow", 60),
    Scenario("Stand 4", 26, "stand", "grey", "none", 15, "freezes"),
    Scenario("Stand 5", 14, "stand", "grey", "none", 0),
    Scenario("Stand 6", 34, "stand", "grey", "none", 80, "goes_dark"),
    Scenario("Stand 7", 22, "stand", "grey", "none", 0),
    Scenario("Tunnel", 0, "tunnel_oblique", "grey", "rime", -20),
)


class SimulatedCamera:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._is_in_flight = scenario, scenario.view.startswith("tunnel")
        self.entry = CameraEntry(
            name=scenario.name,
            parked=not self._is_in_flight,
            conditions=_TUNNEL_CONDITIONS if self._is_in_flight else None,
            simulated=True,
        )
        self._noise_generator = np.random.default_rng(scenario.seed)
        self._sequence: synth.Sequence | None = None
        self._rendered: tuple[int, Pixels] | None = None
        self._last_frame: tuple[bytes, SegmentOptions] | None = None

    def capture_frame(self, elapsed_s: float) -> tuple[bytes, SegmentOptions]:
        scenario = self._scenario
        phase_s = (elapsed_s - scenario.start_s) % _CYCLE_S
        fault = scenario.fault if phase_s < _FAULT_S else None
        if fault == "freezes" and self._last_frame:
            return self._last_frame
        progress = min(phase_s / _GROWTH_S, 1) if phase_s < _ICED_S and scenario.ice != "none" else 0
        pixels = self._render_stage(round(progress * _GROWTH_STAGE_COUNT))
        pixels = add_sensor_noise(pixels // 12 if fault == "goes_dark" else pixels, self._noise_generator, 1)
        options = SegmentOptions(
            camera=scenario.name,
            captured_at_s=elapsed_s,
            conditions=Conditions(exposure_s=round(progress * _TUNNEL_EXPOSURE_S))
            if self._is_in_flight
            else None,
        )
        self._last_frame = simplejpeg.encode_jpeg(pixels, 90, colorsubsampling="420"), options
        return self._last_frame

    def _render_stage(self, stage: int) -> Pixels:
        if self._sequence is None:
            _, seed, view, surface, ice, *_ = self._scenario
            self._sequence = synth.Sequence(seed, _SIZE, view, ice=ice, light="floodlight", surface=surface)
        if self._rendered is None or self._rendered[0] != stage:
            self._rendered = stage, self._sequence.frame(stage / _GROWTH_STAGE_COUNT).rgb
        return self._rendered[1]
