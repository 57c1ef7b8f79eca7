"""One camera: a thread that reads its source and a thread that streams to the gateway. Both reconnect."""

import logging
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from wingice.camera.config import CameraEntry, expand_variables
from wingice.camera.frame_buffer import LatestFrameBuffer
from wingice.camera.sources import CameraSource
from wingice.client.grpc_transport import GrpcTransport
from wingice.domain.request import SegmentOptions
from wingice.domain.validation import quote_value
from wingice.errors import SetupError, WingiceError

type TransportFactory = Callable[[str | None], GrpcTransport]  # takes the camera's own API key, if any

_INITIAL_BACKOFF_S = 0.25
_MAX_BACKOFF_S = 2.0
_RESPONSE_TIMEOUT_S = 35  # longer than the gateway's timeout for a model
_CONNECTION_FIELDS = ("source", "format", "loop", "key", "rate", "ca_file")

logger = logging.getLogger(__name__)


class _ConnectionMonitor:
    """Applies exponential backoff while a peer is failing, and logs each distinct error once."""

    def __init__(self, camera_name: str, peer: str, stop: threading.Event) -> None:
        self._log_fields, self._peer, self._stop = {"fields": {"camera": camera_name}}, peer, stop
        self._backoff_s = _INITIAL_BACKOFF_S
        self._last_error: str | None = ""

    def record_success(self) -> None:
        if self._last_error is not None:
            logger.info("%s: connected", self._peer, extra=self._log_fields)
        self._last_error, self._backoff_s = None, _INITIAL_BACKOFF_S

    def record_error(self, error: Exception) -> None:
        # Another library's message might quote the URL.
        message = str(error) if isinstance(error, WingiceError) else type(error).__name__
        if message != self._last_error and not self._stop.is_set():
            logger.warning("%s: %s", self._peer, message, extra=self._log_fields)
        self._last_error = message

    def back_off(self, error: Exception) -> None:
        self.record_error(error)
        self._stop.wait(self._backoff_s * random.uniform(0.7, 1))
        self._backoff_s = min(2 * self._backoff_s, _MAX_BACKOFF_S)


class CameraSender:
    """While it runs, `camera` may be replaced by any entry that does not require a restart."""

    def __init__(
        self, camera: CameraEntry, directory: Path, connect: TransportFactory, ca_file: Path | None
    ) -> None:
        self.camera, self._connect = camera, connect
        self._stop, self._buffer = threading.Event(), LatestFrameBuffer()
        try:
            self._source = CameraSource(camera, directory, self._stop, ca_file)
            self._api_key = expand_variables(camera.key) if camera.key else None
        except SetupError as error:
            raise SetupError(f"Camera {quote_value(camera.name)}: {error}") from None
        self._threads = [
            threading.Thread(target=target, daemon=True) for target in (self._read_frames, self._send_frames)
        ]

    @property
    def is_running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def requires_restart(self, camera: CameraEntry) -> bool:
        return any(getattr(camera, name) != getattr(self.camera, name) for name in _CONNECTION_FIELDS)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._buffer.close()

    def _read_frames(self) -> None:
        monitor = _ConnectionMonitor(self.camera.name, "source", self._stop)
        while not self._stop.is_set():
            try:
                for frame in self._source.iter_frames():
                    if self._stop.is_set():
                        break
                    monitor.record_success()
                    self._buffer.put(frame)
                break
            except Exception as error:
                monitor.back_off(error)
        self._buffer.close()

    def _send_frames(self) -> None:
        monitor = _ConnectionMonitor(self.camera.name, "gateway", self._stop)
        while not self._buffer.is_closed:
            cancelled, responses = threading.Event(), threading.Semaphore(0)
            try:
                # A new channel bypasses gRPC's own backoff, and may reach another replica.
                with closing(self._connect(self._api_key)) as transport:
                    for outcome in transport.stream_frames(
                        self._iter_requests(transport, responses, cancelled)
                    ):
                        responses.release()
                        if isinstance(outcome, WingiceError):
                            monitor.record_error(outcome)
                        else:
                            monitor.record_success()
            except WingiceError as error:
                cancelled.set()
                responses.release()
                monitor.back_off(error)

    def _iter_requests(
        self, transport: GrpcTransport, responses: threading.Semaphore, cancelled: threading.Event
    ) -> Iterator[tuple[bytes, SegmentOptions]]:
        """Keep one request in flight, so that a slow gateway receives fewer frames instead of stale ones."""
        while frame := self._buffer.take(1 / self.camera.rate, cancelled):
            camera = self.camera
            options = SegmentOptions(
                camera=camera.name,
                model=camera.model,
                region=camera.region,
                conditions=camera.get_conditions(),
                captured_at_s=frame.captured_at_s,
            )
            yield frame.encode(), options
            if not responses.acquire(timeout=_RESPONSE_TIMEOUT_S):
                transport.close()
                return
