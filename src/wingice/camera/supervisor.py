"""Runs a sender for each camera in the cameras file, and applies edits to the file."""

import contextlib
import logging
import threading
import time
from pathlib import Path

import watchfiles

from wingice.camera.config import read_cameras
from wingice.camera.sender import CameraSender, TransportFactory
from wingice.errors import SetupError

_WATCH_TIMEOUT_MS = 500
_SETTLE_MS = 200  # without further writes, so that a half-saved file is not applied
_SHUTDOWN_TIMEOUT_S = 2

logger = logging.getLogger(__name__)


class SenderSupervisor:
    def __init__(self, path: Path, connect: TransportFactory, ca_file: Path | None = None) -> None:
        """`ca_file` is trusted for sources that name none of their own."""
        self._path, self._connect, self._ca_file = path, connect, ca_file
        self._senders: dict[str, CameraSender] = {}

    def run(self, stop: threading.Event) -> None:
        """Run until `stop` is set, or until every source is a file that has ended."""
        applied_content = self._read_content()
        self._apply_config()
        try:
            # Editors and ConfigMaps replace the file, so its directory is watched. Comparing content on each
            # timeout also covers file systems that deliver no events.
            for _ in watchfiles.watch(
                self._path.parent,
                watch_filter=lambda _, name: Path(name).name == self._path.name,
                step=_SETTLE_MS,
                stop_event=stop,
                rust_timeout=_WATCH_TIMEOUT_MS,
                yield_on_timeout=True,
                recursive=False,
            ):
                if not self._is_running():
                    break
                if (content := self._read_content()) != applied_content:
                    applied_content = content
                    self._reload_config()
        finally:
            for sender in self._senders.values():
                sender.stop()
            deadline_s = time.monotonic() + _SHUTDOWN_TIMEOUT_S
            while self._is_running() and time.monotonic() < deadline_s:
                time.sleep(0.05)

    def _is_running(self) -> bool:
        return any(sender.is_running for sender in self._senders.values())

    def _read_content(self) -> bytes | None:
        with contextlib.suppress(OSError):
            return self._path.read_bytes()
        return None

    def _reload_config(self) -> None:
        try:
            self._apply_config()
            logger.info("the cameras file was reloaded")
        except SetupError as error:
            logger.error("the edit was not applied: %s", error)

    def _apply_config(self) -> None:
        """Apply the whole file, or nothing if any entry is invalid."""
        cameras = read_cameras(self._path).cameras
        if not cameras:
            raise SetupError(f"{self._path} lists no camera.")
        previous, current = self._senders, {}
        for camera in cameras:
            sender = previous.get(camera.name)
            if sender is None or sender.requires_restart(camera):
                sender = CameraSender(camera, self._path.parent, self._connect, self._ca_file)
            current[camera.name] = sender
        for name, sender in previous.items():
            if current.get(name) is not sender:
                sender.stop()
        for camera in cameras:
            current[camera.name].camera = camera
            if previous.get(camera.name) is not current[camera.name]:
                current[camera.name].start()
        self._senders = current
