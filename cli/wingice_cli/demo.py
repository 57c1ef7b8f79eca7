"""`wingice demo`: the gateway with simulated cameras and a temporary record."""

import argparse
import asyncio
import contextlib
import functools
import logging
import os
import tempfile
import time
from typing import TYPE_CHECKING

from wingice.errors import WingiceError
from wingice_cli import backends, serve
from wingice_gateway.access import LOCAL_CALLER

if TYPE_CHECKING:
    from wingice.camera.simulated import SimulatedCamera
    from wingice_gateway.dataplane import DataPlane

_FRAME_INTERVAL_S = 1.0

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    serve.add_arguments(parser)
    parser.epilog = "The record is temporary, unless --database-url is given here."


def run(args: argparse.Namespace) -> int:
    from wingice.camera.simulated import SCENARIOS, SimulatedCamera
    from wingice_gateway.server import run_gateway

    cameras = [SimulatedCamera(scenario) for scenario in SCENARIOS]
    senders = [
        functools.partial(_send_frames, camera, index * _FRAME_INTERVAL_S / len(cameras))
        for index, camera in enumerate(cameras)
    ]
    with tempfile.TemporaryDirectory(prefix="wingice-demo-") as directory:
        os.environ["XDG_DATA_HOME"] = directory  # for the checkpoint and waiting events
        # The environment may name the real record and the real webhooks.
        database_url = f"sqlite:///{directory}/record.sqlite"
        settings = serve.parse_settings(args, database_url=database_url, cameras=None, retain_days=None)
        create_backends = functools.partial(backends.create_backends, args)
        run_gateway(settings, create_backends, [camera.entry for camera in cameras], senders)
    return 0


async def _send_frames(camera: SimulatedCamera, delay_s: float, dataplane: DataPlane) -> None:
    started_s = time.monotonic()
    due_s = started_s + delay_s
    while True:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(dataplane.draining.wait(), max(due_s - time.monotonic(), 0.001))
        image, options = await asyncio.to_thread(camera.capture_frame, time.monotonic() - started_s)
        if dataplane.draining.is_set():
            return
        try:
            await dataplane.segment_image(LOCAL_CALLER, image, options)
        except WingiceError as error:
            log.warning("a simulated frame was refused: %s", error)
        due_s = max(due_s + _FRAME_INTERVAL_S, time.monotonic())
