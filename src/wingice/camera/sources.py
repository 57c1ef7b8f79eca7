"""Selects the reader for a camera's source: a URL, a capture device or a video file."""

import ssl
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import av
import httpx

from wingice.camera.config import CameraEntry, expand_variables
from wingice.camera.frame_buffer import CapturedFrame
from wingice.camera.http_client import CameraHttpClient
from wingice.camera.http_source import STREAM_PROBE_OPTIONS, HttpSource
from wingice.camera.streams import FreezeAwareClock, capture_frame, iter_live_frames, iter_paced_frames
from wingice.errors import InvalidInput, SetupError, Unavailable
from wingice.imaging.video import FrameConverter, open_video

_TIMEOUT_S = 5.0
_MAX_HTTP_TIMEOUT_S = 30.0
_URL_SCHEMES = {"rtsp", "rtsps", "http", "https"}
_RTSP_OPTIONS = STREAM_PROBE_OPTIONS | {
    "rtsp_transport": "tcp",  # a lost UDP packet corrupts every frame up to the next keyframe
    "allowed_media_types": "video",
    "protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls",
    "tls_verify": "1",
}


class CameraSource:
    def __init__(
        self, camera: CameraEntry, directory: Path, stop: threading.Event, default_ca_file: Path | None = None
    ) -> None:
        """Relative paths in `camera` are resolved against `directory`."""
        if not camera.source:
            raise SetupError("source is missing.")
        self._camera, self._address, self._stop = camera, expand_variables(camera.source).strip(), stop
        self._clock = FreezeAwareClock()
        self._ca_file = directory / Path(camera.ca_file).expanduser() if camera.ca_file else default_ca_file
        if self._ca_file and not self._ca_file.is_file():
            raise SetupError(f"ca_file {self._ca_file} does not exist.")
        self._scheme = _parse_scheme(self._address) if "://" in self._address else ""
        self._file, self._http_source = None, None
        if self._scheme in {"http", "https"}:
            period_s = 1 / camera.rate
            timeout_s = min(max(2.5 * period_s, _TIMEOUT_S), _MAX_HTTP_TIMEOUT_S)  # for slow motion JPEG
            client = CameraHttpClient(self._address, self._ca_file, timeout_s)
            self._http_source = HttpSource(client, period_s, stop)
        elif not self._scheme and not camera.format and not self._address.startswith("/dev/"):
            self._file = directory / Path(self._address).expanduser()
            if not self._file.is_file():
                # The value is not quoted: a URL without its scheme would expose its password.
                raise SetupError(f"source is not a URL, a device, or a file relative to {directory}.")

    def iter_frames(self) -> Iterator[CapturedFrame]:
        """Yield frames until the source fails with Unavailable. Only a file without `loop` ends normally."""
        try:
            if self._file:
                yield from self._play_file(self._file)
                return
            yield from self._http_source.iter_frames() if self._http_source else self._read_stream()
        # The libraries' own messages may quote the URL.
        except av.FFmpegError as error:
            raise Unavailable(f"The source failed: {error.strerror}.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The source did not respond ({type(error).__name__}).") from None
        except InvalidInput as error:
            hint = " If the camera is reachable, its TLS certificate may not be trusted: set ca_file."
            raise Unavailable(f"{error}{hint if self._scheme == 'rtsps' else ''}") from None
        raise Unavailable("The source ended its stream.")

    def _play_file(self, path: Path) -> Iterator[CapturedFrame]:
        started_at_s = time.monotonic()
        while True:
            container, stream = open_video(path)
            convert = FrameConverter(stream)
            for frame, due_at_s in iter_paced_frames(container, stream, self._stop):
                yield capture_frame(convert, frame, due_at_s - started_at_s)
            if not self._camera.loop or self._stop.is_set():
                return

    def _read_stream(self) -> Iterator[CapturedFrame]:
        options = dict(_RTSP_OPTIONS) if self._scheme else {}
        if self._scheme == "rtsps" and (ca_file := self._ca_file or ssl.get_default_verify_paths().cafile):
            options["ca_file"] = str(ca_file)
        device_format = None if self._scheme else self._camera.format or "v4l2"
        return iter_live_frames(*open_video(self._address, _TIMEOUT_S, options, device_format), self._clock)


def _parse_scheme(address: str) -> str:
    try:
        parts = urlsplit(address)
        if parts.scheme in _URL_SCHEMES and parts.hostname and parts.port != 0 and httpx.URL(address).host:
            return parts.scheme
    except ValueError, httpx.InvalidURL:
        pass
    raise SetupError(
        "source is not a valid rtsp, rtsps, http or https URL. In a password, write / as %2F and # as %23."
    )
