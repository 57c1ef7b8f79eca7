"""The gateway's operations and their admission rules, shared by REST, gRPC and the inference protocol."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from wingice.codecs.asgi import UploadBudget, UploadReservation
from wingice.domain.assessment import Assessment, BackendName
from wingice.domain.conditions import Conditions
from wingice.domain.flight_log import FlightRequest, FlightResult
from wingice.domain.request import SegmentOptions
from wingice.domain.severity import Severity
from wingice.errors import Unavailable
from wingice.holdover.tables import HoldoverTables
from wingice.pipeline.core import Pipeline
from wingice_gateway.access import AccessControl, Caller
from wingice_gateway.ground.operations import GroundOperations
from wingice_gateway.metrics import Metrics
from wingice_gateway.monitoring.subsystem import CameraSubsystem
from wingice_gateway.readiness import Readiness
from wingice_gateway.settings import GatewaySettings
from wingice_gateway.storage.sessions import SessionStore


class DataPlane:
    def __init__(
        self, settings: GatewaySettings, pipeline: Pipeline, metrics: Metrics, cameras: CameraSubsystem
    ) -> None:
        self.settings, self.pipeline, self.metrics, self.cameras = settings, pipeline, metrics, cameras
        self.access = AccessControl(settings.keys, settings.rate_limit)
        self.sessions = SessionStore(cameras.database)
        self.holdover_tables = (
            HoldoverTables.load(settings.holdover_tables) if settings.holdover_tables else HoldoverTables()
        )
        self.ground = GroundOperations(settings, self.holdover_tables, pipeline, cameras)
        self.upload_budget = UploadBudget()
        self.draining = asyncio.Event()
        self._setups = cameras.board.setups
        self._readiness = Readiness(pipeline)
        metrics.pending.set_function(pipeline.get_pending_count)
        metrics.upload_bytes.set_function(lambda: self.upload_budget.held_bytes)
        metrics.key_file_valid.set_function(self.access.is_key_file_valid)
        cameras.register_metrics(metrics.registry)

    def admit_request(self, caller: Caller, is_image: bool) -> None:
        """Apply the checks that need no body, so that a refusal is cheap.

        An operator's image may or may not be a camera's frame. It is treated as one here, and
        `segment_image` applies the stricter limits once the body shows that it is not.
        """
        if not (is_image and caller.role == "operator"):
            self.access.check_rate_limit(caller, is_camera=is_image)
        if is_image:
            caller.require_role("camera")
            self.pipeline.check_capacity(is_camera=True)

    async def segment_image(
        self,
        caller: Caller,
        image: bytes,
        options: SegmentOptions,
        reservation: UploadReservation | None = None,
    ) -> Assessment:
        camera = caller.resolve_camera(options.camera)
        if caller.role == "operator":
            self.access.check_rate_limit(caller, is_camera=camera is not None)
        if camera:
            # Shielded, so that the board sees the ice even if the sender has timed out.
            result = await asyncio.shield(
                self.cameras.board.assess_frame(camera, image, options, is_camera_key=caller.role == "camera")
            )
        else:
            if reservation:
                reservation.mark_unnamed()
            result = await self.pipeline.assess_image(image, options, self._setups)
        self.metrics.observe_assessment(result, self._get_model_name(result))
        return result

    async def predict_severity(self, conditions: Conditions) -> Severity:
        return await self.pipeline.predict_severity(conditions, self._setups)

    def iter_severity_chunks(self, rows: Sequence[object]) -> AsyncIterator[list[Severity]]:
        return self.pipeline.iter_severity_chunks(rows, self._setups)

    async def predict_flight(self, request: FlightRequest) -> FlightResult:
        return await self.pipeline.predict_flight(request, self._setups)

    async def check_readiness(self) -> list[BackendName]:
        """Return the backends that do not respond. Raise `Unavailable` if the gateway should get no traffic."""
        if self.draining.is_set():
            raise Unavailable("This gateway is shutting down.")
        unavailable = await self._readiness.find_unavailable_backends()
        if not self._readiness.can_serve():
            raise Unavailable(f"Not ready: no response from {' or '.join(unavailable)}.")
        return unavailable

    def _get_model_name(self, result: Assessment) -> str:
        """Look the name up by hash: a camera's model may come from its configuration, not from the request."""
        model_hash = result.models.get("segmentation")
        models = self.pipeline.segmenter.get_models().values()
        return next((model.name for model in models if model.hash == model_hash), "")
