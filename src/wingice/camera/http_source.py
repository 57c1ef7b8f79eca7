"""Frames from an http or https URL: snapshots, motion JPEG, HLS or a continuous video stream."""

import functools
import io
import itertools
import random
import re
import threading
import time
from collections.abc import Buffer, Iterator
from contextlib import closing

import httpx

from wingice.camera.frame_buffer import CapturedFrame
from wingice.camera.hls import HlsReader
from wingice.camera.http_client import CameraHttpClient
from wingice.camera.multipart import iter_parts
from wingice.camera.streams import FreezeAwareClock, iter_live_frames
from wingice.errors import Unavailable
from wingice.imaging.video import open_video

STREAM_PROBE_OPTIONS = {"analyzeduration": "100000", "fpsprobesize": "0"}

_SIGNATURE_BYTES = 12
_PLAYLIST_SIGNATURE = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|\[playlist\]|rtsps?://|https?://)")
# MPEG-TS, FLV, Matroska, and MP4 brands that are not HEIF or AVIF.
_VIDEO_SIGNATURE = re.compile(rb"G[@\x00\x01\x1f]|FLV|\x1aE\xdf\xa3|....ftyp(iso|mp4|dash)", re.DOTALL)


class HttpSource:
    def __init__(self, client: CameraHttpClient, period_s: float, stop: threading.Event) -> None:
        """`period_s` is the polling interval for snapshots."""
        self._client, self._period_s, self._stop = client, period_s, stop
        self._hls_reader, self._clock = HlsReader(client, stop), FreezeAwareClock()

    def iter_frames(self) -> Iterator[CapturedFrame]:
        """Yield frames until the stream ends. The response decides which kind of source this is."""
        # A random phase keeps cameras that start together from queueing at the gateway.
        due_at_s = time.monotonic() + random.uniform(0, min(self._period_s, 1))
        with closing(self._client):
            while not self._stop.wait(due_at_s - time.monotonic()):
                with self._client.open(self._client.url) as response:
                    content_type = response.headers.get("content-type", "")
                    signature, chunks = _peek_signature(response)
                    media_type = content_type.lower()
                    if media_type.startswith("multipart/") or signature.lstrip().startswith(b"--"):
                        yield from map(_wrap_image, iter_parts(chunks, content_type))
                        return
                    if _PLAYLIST_SIGNATURE.match(signature):
                        break
                    if media_type.startswith("video/") or _VIDEO_SIGNATURE.match(signature):
                        file = _ChunkReader(chunks)
                        yield from iter_live_frames(
                            *open_video(file, options=STREAM_PROBE_OPTIONS), self._clock
                        )
                        return
                    if signature.lstrip().startswith((b"<", b"{")):
                        raise Unavailable(
                            "The source returned a web page, JSON or a DASH playlist, which is not supported. "
                            "Set source to the camera's snapshot, motion-JPEG, HLS or RTSP URL."
                        )
                    snapshot = self._client.read_body(chunks)
                yield _wrap_image(snapshot)
                due_at_s = max(due_at_s + self._period_s, time.monotonic())
            if not self._stop.is_set():
                yield from self._hls_reader.iter_frames(self._client.url)


class _ChunkReader(io.RawIOBase):
    """An unseekable file over a response body. A read returns as soon as any data has arrived."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._pending = chunks, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer, /) -> int:
        target, data = memoryview(buffer), self._pending or next(self._chunks, b"")
        size = min(len(target), len(data))
        target[:size], self._pending = data[:size], data[size:]
        return size


def _peek_signature(response: httpx.Response) -> tuple[bytes, Iterator[bytes]]:
    """Return the first bytes of the body, and the chunks of the whole body."""
    chunks, start = response.iter_bytes(), b""
    while len(start) < _SIGNATURE_BYTES and (chunk := next(chunks, None)) is not None:
        start += chunk
    return start[:64], itertools.chain([start], chunks)


def _wrap_image(image: bytes) -> CapturedFrame:
    return CapturedFrame(functools.partial(bytes, image), None)
