"""Live HLS (RFC 8216). Only the latest segment is played, so delay never accumulates."""

import io
import re
import threading
import time
from collections.abc import Iterator

import httpx

from wingice.camera.frame_buffer import CapturedFrame
from wingice.camera.http_client import CameraHttpClient
from wingice.camera.streams import FreezeAwareClock, capture_frame, iter_paced_frames
from wingice.errors import Unavailable
from wingice.imaging.video import FrameConverter, open_video

_POLL_INTERVAL_S = 0.25
_MAX_STALLED_SEGMENTS = 3
_VARIANT = re.compile(r"^#EXT-X-STREAM-INF:(?:.*,)?BANDWIDTH=([0-9]+).*\n\s*([^#\s].*)", re.MULTILINE)
_UNSUPPORTED_FEATURES = {
    r"#EXT-X-ENDLIST": "has ended, so it is a recording and not a live stream",
    r"#EXT-X-KEY:.*METHOD=(?!NONE)": "is encrypted, which is not supported",
    r"#EXT-X-BYTERANGE": "uses byte ranges, which are not supported",
}


class HlsReader:
    """Remembers the last segment across reconnections, so that a stalled playlist is not replayed as live."""

    def __init__(self, client: CameraHttpClient, stop: threading.Event) -> None:
        self._client, self._stop = client, stop
        self._clock = FreezeAwareClock()
        self._last_segment_id: tuple[int, str] | None = None

    def iter_frames(self, url: httpx.URL) -> Iterator[CapturedFrame]:
        updated_at_s = time.monotonic()
        playlist_url, playlist = self._fetch_playlist(url)
        if variants := _VARIANT.findall(playlist):
            url = playlist_url.join(max(variants, key=lambda variant: int(variant[0]))[1].strip())
        while not self._stop.is_set():
            playlist_url, playlist = self._fetch_playlist(url)
            segment_duration_s = _validate_playlist(playlist)
            uris = re.findall(r"^[^#\s].*", playlist, re.MULTILINE)
            first_sequence = re.search(r"#EXT-X-MEDIA-SEQUENCE:([0-9]+)", playlist)
            sequence = len(uris) + (int(first_sequence[1]) if first_sequence else 0)
            if uris and (segment_id := (sequence, uris[-1].partition("?")[0])) != self._last_segment_id:
                header_uris = re.findall(r'#EXT-X-MAP:.*?URI="([^"]+)"', playlist)[-1:]
                segment = b"".join(self._fetch(playlist_url.join(uri))[1] for uri in [*header_uris, uris[-1]])
                self._last_segment_id = segment_id
                yield from self._play_segment(segment)
                updated_at_s = time.monotonic()
            elif time.monotonic() - updated_at_s > _MAX_STALLED_SEGMENTS * max(segment_duration_s, 1):
                raise Unavailable("The HLS playlist has stopped adding segments.")
            else:
                self._stop.wait(_POLL_INTERVAL_S)

    def _play_segment(self, segment: bytes) -> Iterator[CapturedFrame]:
        # A short segment of a static scene can be too small for FFmpeg's format detection.
        container, stream = open_video(io.BytesIO(segment), format="mpegts" if segment[:1] == b"G" else None)
        convert = FrameConverter(stream)
        for frame, _ in iter_paced_frames(container, stream, self._stop):
            yield capture_frame(convert, frame, self._clock.get_capture_time_s(frame))

    def _fetch(self, url: httpx.URL) -> tuple[httpx.URL, bytes]:
        with self._client.open(url) as response:
            return response.url, self._client.read_body(response.iter_bytes())

    def _fetch_playlist(self, url: httpx.URL) -> tuple[httpx.URL, str]:
        final_url, body = self._fetch(url)
        try:
            return final_url, "\n".join(line.strip() for line in body.decode("utf-8-sig").splitlines())
        except UnicodeDecodeError:
            raise Unavailable("The HLS playlist is not UTF-8 text.") from None


def _validate_playlist(playlist: str) -> int:
    """Return the target segment duration in seconds."""
    if not (duration := re.search(r"#EXT-X-TARGETDURATION:([0-9]+)", playlist)):
        raise Unavailable(
            "The source is a playlist, but not HLS. Set source to the stream URL that it lists."
        )
    for pattern, description in _UNSUPPORTED_FEATURES.items():
        if re.search(pattern, playlist):
            raise Unavailable(f"The HLS playlist {description}.")
    return int(duration[1])
