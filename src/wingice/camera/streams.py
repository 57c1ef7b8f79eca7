"""Frames from a video container: paced playback of stored video, and checks on live streams."""

import functools
import threading
import time
from collections.abc import Iterator

import av
import numpy as np
import simplejpeg
from av.container import InputContainer

from wingice.camera.frame_buffer import CapturedFrame
from wingice.camera.repeats import KeyframeMonitor
from wingice.errors import Unavailable
from wingice.imaging.video import CorruptionFilter, FrameConverter

_MAX_LAG_S = 2.0
_MAX_CLOCK_DRIFT = 1e-3
_JPEG_QUALITY = 90
_DEFAULT_FPS = 25
_FORMATS_WITHOUT_CLOCK = {"mjpeg", "mpjpeg", "jpeg_pipe", "h264", "hevc"}  # FFmpeg invents their timestamps


class FreezeAwareClock:
    """Reports source time, but stops while the source repeats one image, so that the gateway sees a freeze."""

    def __init__(self) -> None:
        self._keyframe_monitor = KeyframeMonitor()
        self._frozen_at_s: float | None = None

    def get_capture_time_s(self, frame: av.VideoFrame) -> float | None:
        if frame.key_frame:
            plane = frame.planes[0]
            rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
            if not self._keyframe_monitor.add_keyframe(
                rows[: frame.height, : frame.width]
            ):  # without row padding
                self._frozen_at_s = None
            elif self._frozen_at_s is None:
                self._frozen_at_s = frame.time or 0.0
        return frame.time if self._frozen_at_s is None else self._frozen_at_s


class _LagMonitor:
    """Detects frames that were delayed in the network, which would otherwise be sent as current."""

    def __init__(self) -> None:
        self._min_offset_s: float | None = None
        self._previous_source_s: float | None = None
        self._lagging_since_s: float | None = None

    def is_current(self, source_s: float | None) -> bool:
        """Raise Unavailable if the stream does not catch up."""
        previous_s, self._previous_source_s, now_s = self._previous_source_s, source_s, time.monotonic()
        if source_s is None or previous_s is None or source_s <= previous_s or self._min_offset_s is None:
            self._min_offset_s = None if source_s is None else now_s - source_s
            return True
        offset_s = now_s - source_s
        self._min_offset_s = min(self._min_offset_s + _MAX_CLOCK_DRIFT * (source_s - previous_s), offset_s)
        if offset_s - self._min_offset_s < _MAX_LAG_S:
            self._lagging_since_s = None
            return True
        self._lagging_since_s = self._lagging_since_s or now_s
        if now_s - self._lagging_since_s > _MAX_LAG_S / 2:
            raise Unavailable(f"The stream is running behind its timestamps by more than {_MAX_LAG_S:g} s.")
        return False


def iter_live_frames(
    container: InputContainer, stream: av.VideoStream, clock: FreezeAwareClock
) -> Iterator[CapturedFrame]:
    """Yield the intact, current frames of a live stream until it ends, then close `container`."""
    stream.cctx.thread_count = 1  # each further thread delays output by one frame
    has_clock = container.format.name not in _FORMATS_WITHOUT_CLOCK
    lag_monitor, convert = _LagMonitor(), FrameConverter(stream)
    with container:
        for frame in _decode_intact_frames(container, stream):
            if not has_clock and stream.cctx.codec.intra_only:
                yield capture_frame(convert, frame, None)
            elif not has_clock or lag_monitor.is_current(frame.time):
                yield capture_frame(convert, frame, clock.get_capture_time_s(frame))


def iter_paced_frames(
    container: InputContainer, stream: av.VideoStream, stop: threading.Event
) -> Iterator[tuple[av.VideoFrame, float]]:
    """Yield intact frames at their recorded pace, each with its scheduled monotonic time."""
    period_s = 1 / float(stream.average_rate or stream.guessed_rate or _DEFAULT_FPS)
    due_at_s, previous_s = time.monotonic() - period_s, None
    with container:
        for frame in _decode_intact_frames(container, stream):
            step_s = period_s if frame.time is None or previous_s is None else frame.time - previous_s
            due_at_s += step_s if 0 <= step_s <= max(60, period_s) else period_s  # else the clock restarted
            previous_s = frame.time
            if stop.wait(due_at_s - time.monotonic()):
                return
            yield frame, due_at_s
    stop.wait(due_at_s + period_s - time.monotonic())


def capture_frame(convert: FrameConverter, frame: av.VideoFrame, time_s: float | None) -> CapturedFrame:
    return CapturedFrame(functools.partial(_encode_jpeg, convert, frame), time_s)


def _decode_intact_frames(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    corruption_filter = CorruptionFilter(is_intact=False)
    for packet in container.demux(stream):
        corruption_filter.add_packet(packet)
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            corruption_filter.mark_corrupt()
            continue
        yield from filter(corruption_filter.accept_frame, frames)


def _encode_jpeg(convert: FrameConverter, frame: av.VideoFrame) -> bytes:
    jpeg: bytes = simplejpeg.encode_jpeg(convert(frame), _JPEG_QUALITY, colorsubsampling="420", fastdct=True)
    return jpeg
