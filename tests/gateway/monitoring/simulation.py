"""The camera subsystem in this process, with real storage and severity, scripted verdicts and simulated time."""

import asyncio
import functools
import itertools
import time
from contextlib import asynccontextmanager

import cv2
import numpy as np

from wingice.camera.config import CameraFile
from wingice.domain.assessment import Segmentation
from wingice.domain.request import parse_flat_options
from wingice.errors import Unavailable
from wingice.imaging.encode import get_blank_raster
from wingice.pipeline.core import Pipeline
from wingice.pipeline.memory_cache import MemoryCache
from wingice.pipeline.protocols import BackendResult
from wingice.registry.catalogue import find_severity_directory
from wingice.severity.local import LocalSeverityBackend
from wingice_gateway.monitoring.controls import CameraChange
from wingice_gateway.monitoring.subsystem import CameraSubsystem
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.events import EventFilter, list_events

SIDE_PX = 64
SEGMENTATIONS = {
    "I": Segmentation(verdict="ice_detected", confidence=0.99, coverage=0.2, extent="partial"),
    "B": Segmentation(verdict="no_ice_seen", confidence=0.99, coverage=0),
    "b": Segmentation(verdict="no_ice_seen", confidence=0.55, coverage=0),
    "D": Segmentation(verdict="cannot_assess", reasons=["too_dark"]),
}
_image_seeds = itertools.count()


def make_image(letter):
    """Return a distinct PNG of noise, whose first pixel selects its segmentation."""
    pixels = np.random.default_rng(next(_image_seeds)).integers(256, size=(SIDE_PX, SIDE_PX), dtype=np.uint8)
    pixels[0, 0] = ord(letter)
    return cv2.imencode(".png", pixels)[1].tobytes()


class ScriptedSegmenter:
    def get_models(self):
        return {}

    async def segment_image(self, job):
        letter = chr(cv2.imdecode(np.frombuffer(job.image, np.uint8), cv2.IMREAD_GRAYSCALE)[0, 0])
        mask = get_blank_raster(SIDE_PX, SIDE_PX)
        return BackendResult(SEGMENTATIONS[letter].model_copy(update={"mask": mask}), "scripted")

    async def aclose(self):
        pass


@functools.cache
def _load_severity_backend():
    return LocalSeverityBackend(find_severity_directory([]))


class StoppableSeverityBackend:
    is_down = False

    def get_models(self):
        return _load_severity_backend().get_models()

    async def predict(self, scenarios):
        if self.is_down:
            raise Unavailable("The severity service is stopped.")
        return await _load_severity_backend().predict(scenarios)

    async def aclose(self):
        pass


class SimulatedTime:
    """The two system clocks. Setting `wall_offset_s` steps the wall clock."""

    def __init__(self):
        self._started_s, self.elapsed_s, self.wall_offset_s = time.time(), 0.0, 0.0

    def get_monotonic_s(self):
        return self.elapsed_s

    def get_wall_time_s(self):
        return self._started_s + self.elapsed_s + self.wall_offset_s


class SimulatedGateway:
    def __init__(self, database_url, simulated_time, **file_fields):
        self.time, self.severity_backend = simulated_time, StoppableSeverityBackend()
        self.pipeline = Pipeline(ScriptedSegmenter(), self.severity_backend, MemoryCache(ttl_s=1))
        self.database = Database(database_url)
        self.subsystem = CameraSubsystem(self.pipeline, self.database, CameraFile(**file_fields), None)
        self.board, self.recorder = self.subsystem.board, self.subsystem.recorder

    @asynccontextmanager
    async def run(self):
        await self.subsystem.start()
        try:
            yield self
        finally:
            await self.subsystem.aclose()

    async def send_frames(self, script, camera="stand", **fields):
        """Send a frame for each letter, a second apart, and return the last assessment."""
        for index, letter in enumerate(script):
            self.time.elapsed_s += bool(index)
            result = await self.board.assess_frame(camera, make_image(letter), parse_flat_options(fields))
        return result

    async def get_view(self, camera="stand"):
        return (await self.board.build_views([await self.board.find_camera(camera)]))[0]

    async def change_camera(self, camera="stand", **fields):
        return await self.subsystem.change_camera(camera, CameraChange(**fields), "key")

    def list_events(self, kind=None, camera=None):
        return list_events(self.database, EventFilter(camera, kind=kind), 1000, oldest_first=True)

    async def wait_until(self, get_value, simulated_step_s=0, timeout_s=30):
        async with asyncio.timeout(timeout_s):
            while not (value := get_value()):
                self.time.elapsed_s += simulated_step_s
                for listener in self.recorder.alert_listeners:
                    listener.set()
                await asyncio.sleep(0.02)
        return value
