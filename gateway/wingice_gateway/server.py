"""Start-up and wiring: builds the gateway's components from its settings, serves, and closes them."""

import asyncio
import contextlib
import gc
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

import cv2
import uvicorn

from wingice.camera.config import CameraEntry, CameraFile, read_cameras
from wingice.codecs import logs, tracing
from wingice.pipeline.core import Pipeline
from wingice.pipeline.protocols import ResultCache, SegmentationBackend, SeverityBackend
from wingice_gateway.api.listeners import serve_requests
from wingice_gateway.dataplane import DataPlane
from wingice_gateway.metrics import Metrics
from wingice_gateway.monitoring.subsystem import CameraSubsystem
from wingice_gateway.settings import GatewaySettings
from wingice_gateway.storage.database import Database, get_default_url

type BackendFactory = Callable[[], Awaitable[tuple[SegmentationBackend, SeverityBackend, ResultCache]]]
type BackgroundTask = Callable[[DataPlane], Awaitable[None]]


def run_gateway(
    settings: GatewaySettings,
    create_backends: BackendFactory,
    extra_cameras: Sequence[CameraEntry] = (),
    background_tasks: Sequence[BackgroundTask] = (),
) -> None:
    """Serve until SIGINT or SIGTERM. Each background task must return once `draining` is set."""

    async def serve() -> None:
        async with _open_dataplane(settings, create_backends, extra_cameras) as dataplane:
            gc.freeze()  # otherwise each full collection traverses the libraries' objects, and stalls a request
            tasks = [task(dataplane) for task in background_tasks]
            await asyncio.gather(serve_requests(dataplane, _print_addresses), *tasks)

    logs.configure_json_logging(settings.log_level)
    tracing.configure_tracing("wingice-gateway")
    cv2.setNumThreads(0)  # images are processed in parallel, one for each core
    asyncio.run(serve(), loop_factory=uvicorn.Config("", log_config=None).get_loop_factory())


@contextlib.asynccontextmanager
async def _open_dataplane(
    settings: GatewaySettings, create_backends: BackendFactory, extra_cameras: Sequence[CameraEntry]
) -> AsyncIterator[DataPlane]:
    """Components close in the reverse order of their registration."""
    camera_file = read_cameras(settings.cameras) if settings.cameras else CameraFile()
    camera_file = camera_file.model_copy(update={"cameras": [*camera_file.cameras, *extra_cameras]})
    database = Database(settings.database_url or get_default_url())
    metrics = Metrics()
    async with contextlib.AsyncExitStack() as stack:
        segmenter, predictor, cache = await create_backends()
        pipeline = Pipeline(
            segmenter, predictor, cache, settings.deadline_s, settings.max_pending, metrics.observe_stage
        )
        stack.push_async_callback(pipeline.aclose)

        cameras = CameraSubsystem(pipeline, database, camera_file, settings.retain_days)
        await cameras.start()
        stack.push_async_callback(cameras.aclose)

        dataplane = DataPlane(settings, pipeline, metrics, cameras)
        stack.push_async_callback(dataplane.sessions.aclose)
        await dataplane.ground.start()
        stack.push_async_callback(dataplane.ground.aclose)
        yield dataplane


def _print_addresses(rest_url: str, grpc_url: str) -> None:
    print(
        f"wingice is listening on {rest_url} (dashboard and REST) and {grpc_url}", file=sys.stderr, flush=True
    )
