"""Opening video, and converting its frames to upright RGB with square pixels."""

import io
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter

from wingice.domain.limits import MAX_PIXELS
from wingice.errors import InvalidInput, TooLarge
from wingice.imaging.decode import Pixels

_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}  # FFmpeg would render a text file as a video


def open_video(
    source: Path | str | io.BytesIO | io.RawIOBase,
    timeout_s: float | None = None,
    options: dict[str, str] | None = None,
    format: str | None = None,
) -> tuple[InputContainer, av.VideoStream]:
    """Open a file, a camera's URL or a byte stream, and select its video. The caller closes the container.

    A file may refer only to other files, and a byte stream to nothing. Errors never quote a URL, which may
    contain a password.
    """
    name = str(source) if isinstance(source, Path) else "The camera's stream"
    settings: dict[str, Any] = dict(options or {})
    if not isinstance(source, str):
        settings["protocol_whitelist"] = "file" if isinstance(source, Path) else "none"
    try:
        container = av.open(source, "r", format=format, options=settings, timeout=timeout_s)
    except av.InvalidDataError:
        raise InvalidInput(
            f"{name} is not a video, or its index is missing. A truncated MP4 or MOV has no index: "
            "copy it again, or repair it with a tool such as untrunc."
        ) from None
    except av.FFmpegError as error:
        raise InvalidInput(f"{name} cannot be opened: {error.strerror}.") from None
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or not stream.cctx or stream.name in _TEXT_CODECS:
        container.close()
        raise InvalidInput(f"{name} contains no decodable video.")
    if (pixel_count := stream.cctx.width * stream.cctx.height) > MAX_PIXELS:
        container.close()
        raise TooLarge(
            f"{name} has {pixel_count // 10**6} megapixels per frame. The limit is {MAX_PIXELS // 10**6}."
        )
    return container, stream


class CorruptionFilter:
    """Rejects frames predicted from corrupt or missing data, which the decoder conceals without a flag.

    Frames are intact again at the next keyframe. A stream with periodic intra refresh has no keyframes, only
    packets that start a refresh cycle, and is intact when the second such packet shows a complete cycle.
    """

    def __init__(self, is_intact: bool) -> None:
        self._is_intact = is_intact
        self._refresh_count = 0
        self._recovery_pts: int | None = None

    def mark_corrupt(self) -> None:
        self._is_intact, self._refresh_count, self._recovery_pts = False, 0, None

    def add_packet(self, packet: av.Packet[av.VideoStream]) -> None:
        """Call with each packet before it is decoded."""
        if packet.is_keyframe and not self._is_intact:
            self._refresh_count += 1
            if self._refresh_count == 2:
                self._recovery_pts = packet.pts or 0

    def accept_frame(self, frame: av.VideoFrame) -> bool:
        if frame.is_corrupt:
            self.mark_corrupt()
        elif frame.key_frame or (self._recovery_pts is not None and (frame.pts or 0) >= self._recovery_pts):
            self._is_intact = True
        return self._is_intact


class FrameConverter:
    """Converts the frames of one stream to RGB arrays. Not thread-safe."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        # HDR keeps its transfer curve: FFmpeg's conversion clips highlights, and ice is a highlight.
        converted = self._reformatter.reformat(frame, format="rgb24", threads=1)
        pixels = np.asarray(converted.to_ndarray(), np.uint8)
        if frame.interlaced_frame:  # the two fields have different capture times, so one is dropped
            pixels = pixels[::2]
        size = max(round(frame.width * self._pixel_aspect_ratio), 1), frame.height
        if pixels.shape[1::-1] != size:
            pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR))
        return np.ascontiguousarray(_apply_display_matrix(pixels, frame))


def _apply_display_matrix(pixels: Pixels, frame: av.VideoFrame) -> Pixels:
    # `frame.side_data` creates a reference cycle, which retains the frame until garbage collection.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]  # missing from its stub
    if matrix is None:
        return pixels
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # x' = ax + cy, y' = bx + dy
    if abs(b) > abs(a):
        pixels, a, d = np.asarray(cv2.transpose(pixels)), c, b
    if a < 0 or d < 0:
        pixels = np.asarray(cv2.flip(pixels, -1 if a < 0 and d < 0 else int(a < 0)))
    return pixels
