"""The cameras on the board, and the path of a named frame from its arrival to its camera's state."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from wingice.camera.config import MAX_CAMERAS, CameraEntry, check_conditions, check_name
from wingice.camera.repeats import Fingerprint, fingerprint_image
from wingice.domain.assessment import Assessment
from wingice.domain.conditions import SETUPS, Conditions
from wingice.domain.request import SegmentOptions
from wingice.domain.validation import quote_value, suggest_name
from wingice.errors import InvalidInput, NotFound
from wingice.imaging.encode import get_blank_raster
from wingice.pipeline import rules
from wingice.pipeline.core import Pipeline
from wingice_gateway.cameras.machine import apply_frame
from wingice_gateway.cameras.reading import CameraReason, Reading
from wingice_gateway.cameras.settings import SourceSettings
from wingice_gateway.cameras.state import CameraState
from wingice_gateway.monitoring.camera import Camera, CameraView
from wingice_gateway.monitoring.prediction import assess_with_exposure, is_reset_expired
from wingice_gateway.monitoring.recorder import Recorder
from wingice_gateway.storage.frame import Frame

_MAX_HELD_FRAME_BYTES = 48 * 2**20  # of all cameras; a frame above its share is held only as a preview


class CameraSetups(Mapping[str, Conditions]):
    """Each camera's conditions by its name, computed only when a request names a setup."""

    def __init__(self, cameras: Mapping[str, Camera]) -> None:
        self._cameras = cameras

    def __getitem__(self, name: str) -> Conditions:
        if conditions := self._cameras[name].conditions:
            return conditions
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        cameras = list(self._cameras.values())  # a copy, because batches are parsed on another thread
        return (it.name for it in cameras if it.is_on_board and it.conditions and it.name not in SETUPS)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Board:
    def __init__(self, pipeline: Pipeline, recorder: Recorder, entries: Sequence[CameraEntry] = ()) -> None:
        self._pipeline, self._recorder = pipeline, recorder
        self._cameras, self._clock = recorder.cameras, recorder.clock
        self.setups = CameraSetups(self._cameras)
        # Ground operations replace these two.
        self.get_site_weather: Callable[[str | None], dict[str, Any]] = lambda site: {}
        self.get_holdover: Callable[[str], dict[str, Any] | None] = lambda camera_name: None
        for entry in entries:
            pipeline.resolve_model_name(entry.model)
            listed = SourceSettings(
                model=entry.model,
                region=entry.region,
                conditions=entry.get_conditions(),
                period_s=1 / entry.rate if "rate" in entry.model_fields_set else None,
                site=entry.site,
                simulated=entry.simulated,
            )
            state = CameraState(seen_s=self._clock.get_time_s(), stated=listed)
            self._cameras.setdefault(entry.name, Camera(entry.name, state)).listed = listed

    def get_sites(self) -> dict[str, str | None]:
        return {name: camera.site for name, camera in self._cameras.items() if camera.is_on_board}

    async def list_views(self) -> list[CameraView]:
        """Return every camera, worst first."""
        await self._recorder.wait_for_sync()
        views = await self.build_views([camera for camera in self._cameras.values() if camera.is_on_board])
        return sorted(views, key=CameraView.get_sort_key)

    async def build_views(self, cameras: Sequence[Camera]) -> list[CameraView]:
        """No change is shown before its event is durable."""
        self._recorder.expire_signals(cameras)
        is_read = self._recorder.is_record_read
        views = [
            camera.build_view(self._clock, is_read, self.get_holdover(camera.name)) for camera in cameras
        ]
        await self._recorder.persist_events({camera.name for camera in cameras})
        return views

    async def find_camera(self, name: str) -> Camera:
        await self._recorder.wait_for_sync()  # it may have just joined through another gateway
        if (camera := self._cameras.get(name)) and camera.is_on_board:
            return camera
        raise NotFound(f"There is no camera named {quote_value(name)}.{suggest_name(name, self.get_sites())}")

    def add_weather(self, camera: Camera, conditions: Conditions | None) -> Conditions | None:
        """Add the site's latest report to parked conditions that have none of their own."""
        if conditions and conditions.parked and conditions.metar is None:
            return conditions.model_copy(update=self.get_site_weather(camera.site))
        return conditions

    async def assess_frame(
        self, name: str, image: bytes, options: SegmentOptions, is_camera_key: bool = False
    ) -> Assessment:
        """A camera's key can name no other camera as a `setup`, so it cannot learn their names."""
        arrived_s, camera = self._clock.get_time_s(), self._get_or_create_camera(name)
        setups = CameraSetups({name: camera}) if is_camera_key else self.setups
        source = _merge_source_settings(camera.listed or SourceSettings(), options, setups)
        options = options.model_copy(
            update={
                "camera": name,
                "setup": None,
                "conditions": self.add_weather(camera, camera.settings.merge_conditions(source.conditions)),
                "model": source.model,
                "region": camera.settings.region or source.region,
            }
        )
        settings, expired_reset_s = camera.settings, None
        if (reset := settings.clock_reset) and is_reset_expired(reset, camera.state, source.conditions):
            settings, expired_reset_s = settings.model_copy(update={"clock_reset": None}), reset.at_s
        result, conditions, exposure_log = await assess_with_exposure(
            self._pipeline, image, options, settings, camera.state.exposure_log, arrived_s
        )
        fingerprint = None
        if camera.freeze_detector.needs_fingerprint(arrived_s):
            fingerprint = await asyncio.to_thread(_try_fingerprint, image)
        if camera.freeze_detector.add_frame(fingerprint, result.verdict, options.captured_at_s, arrived_s):
            result = _mark_frozen(result)

        frame = held_frame = Frame(image, result.mask, result.verdict == "ice_detected")
        if len(image) * (len(self._cameras) + 1) > _MAX_HELD_FRAME_BYTES:
            held_frame = Frame(b"", preview_jpeg=await asyncio.to_thread(frame.render_preview))
        self._get_or_create_camera(name)  # the board may have filled up meanwhile
        camera = self._cameras.setdefault(name, camera)
        reading = self._build_reading(result, options, conditions)
        camera.state, transitions = apply_frame(
            camera.state,
            reading,
            self._clock.get_time_s(),
            options.captured_at_s,
            arrived_s=arrived_s,
            stated=source,
            exposure_log=exposure_log,
            expired_reset_s=expired_reset_s,
        )
        camera.frame = held_frame
        self._recorder.add_frame(camera, reading, transitions, frame)
        if transitions:
            await self._recorder.persist_events({name})
        return result

    def _get_or_create_camera(self, name: str) -> Camera:
        """A new camera joins the board only once one of its frames has been assessed."""
        if (camera := self._cameras.get(name)) and camera.is_on_board:
            return camera
        if len(self._cameras) >= MAX_CAMERAS and len(self.get_sites()) >= MAX_CAMERAS:
            raise InvalidInput(
                f"The board has its limit of {MAX_CAMERAS} cameras. Remove one that is unused."
            )
        try:
            return camera or Camera(check_name(name), CameraState(seen_s=self._clock.get_time_s()))
        except ValueError as error:
            raise InvalidInput(f"camera: {error}") from None

    def _build_reading(
        self, result: Assessment, options: SegmentOptions, conditions: Conditions | None
    ) -> Reading:
        reasons: list[CameraReason] = [*result.reasons]
        if "segmentation" in result.unavailable:
            reasons.append("model_unavailable")
        shared = {
            name: getattr(result, name) for name in Reading.model_fields.keys() & result.__dict__.keys()
        }
        return Reading(
            **shared | {"reasons": reasons, "low_confidence": result.is_low_confidence},
            conditions=conditions.get_specified() if conditions else None,
            region=options.region,
            model=self._pipeline.resolve_model_name(options.model),
        )


def _merge_source_settings(
    listed: SourceSettings, options: SegmentOptions, setups: Mapping[str, Conditions]
) -> SourceSettings:
    if conditions := options.resolve_conditions():
        conditions = conditions.with_setup(setups)
        conditions = conditions.with_defaults(listed.conditions) if listed.conditions else conditions
        check_conditions(conditions)
    fields = {"model": options.model, "region": options.region, "conditions": conditions}
    return listed.model_copy(update={name: value for name, value in fields.items() if value})


def _try_fingerprint(image: bytes) -> Fingerprint | None:
    with contextlib.suppress(InvalidInput):  # with the model down, this is the first decode
        return fingerprint_image(image)
    return None


def _mark_frozen(result: Assessment) -> Assessment:
    """An old image says nothing about the wing now. The prediction from the conditions still holds."""
    severity = result.severity
    if severity.level == "none" or (severity.level == "unknown" and result.disagreement):
        severity = rules.reconcile_severity("cannot_assess", severity.model_copy(update={"level": "none"}))[0]
    return Assessment(
        verdict="cannot_assess",
        reasons=[*result.reasons, "frozen_feed"],
        mask=get_blank_raster(result.mask.width, result.mask.height) if result.mask else None,
        severity=severity,
        unavailable=result.unavailable,
        models=result.models,
    )
