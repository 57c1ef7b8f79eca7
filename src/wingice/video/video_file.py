"""Samples from a video file, on a continuous real-time axis."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags

from wingice.errors import InvalidInput
from wingice.imaging.decode import ArrayImage
from wingice.imaging.files import IMAGE_SUFFIXES
from wingice.imaging.raw import RAW_SUFFIXES
from wingice.imaging.video import FrameConverter, open_video
from wingice.video.decoder import Packet, SkippingDecoder
from wingice.video.source import Sample, compute_next_due_s

_TRANSPORT_PACKET_BYTES = (188, 192, 204)
_FINGERPRINT_BYTES = 2**20
# FFmpeg would take a clock that restarts for one that overflowed, and add 26.5 hours.
_DEMUXER_OPTIONS = {"correct_ts_overflow": "0"}
_MAX_BACKWARD_STEP_S = 0.25
_MAX_DROPOUT_S = 60  # a longer forward jump in a joinable stream is another clock
_MIN_SLOW_MOTION_FPS = 90
_CAPTURE_RATE_TAG = re.compile(r"capture[._ -]?(fps|(frame[._ -]?)?rate)$", re.IGNORECASE)
_ALTERED_SPEED = re.compile(r"(time|hyper|night)[._ -]?lapse|time[._ -]?warp|slow?[._ -]?mo(tion|\b)", re.I)


class VideoFile:
    """Times count from the first frame. `fps` overrides the file's timing with a capture rate."""

    has_timestamps = True

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self._path = path
        self.warnings: list[str] = []
        if path.suffix.lower() in IMAGE_SUFFIXES | RAW_SUFFIXES:
            raise InvalidInput(
                f"{path} is an image file, not a video. Pass a directory with one file per frame, "
                "or use `wingice segment`."
            )
        container, stream = open_video(path, options=_DEMUXER_OPTIONS)
        with container:
            is_image_sequence = container.format.name.endswith(("image2", "_pipe"))
            if not fps and (is_image_sequence or Flags.no_timestamps in Flags(container.format.flags)):
                raise InvalidInput(
                    f"{path} is a raw stream without timestamps. Pass its frame rate as --fps."
                )
            self._fps = fps or self._read_capture_fps(container, stream)
            self._declared_duration_s = _read_declared_duration_s(container, stream)
            self.duration_s = (stream.frames / self._fps or None) if self._fps else self._declared_duration_s

    def compute_fingerprint(self) -> str:
        size = self._path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with self._path.open("rb") as file:
            for start in (0, size // 2, max(size - _FINGERPRINT_BYTES, 0)):
                file.seek(start)
                digest.update(file.read(_FINGERPRINT_BYTES))
        return digest.hexdigest()

    def iter_samples(self, every_s: float, after_s: float | None = None) -> Iterator[Sample]:
        container, stream = open_video(self._path, options=_DEMUXER_OPTIONS)
        with container:
            # AVI and raw streams number their packets, but store no presentation order.
            uses_decode_order = bool(self._fps) or container.format.name == "avi"
            time_base_s = 1 / self._fps if self._fps else float(stream.time_base or 1)
            decoder = SkippingDecoder(stream, time_base_s, uses_decode_order and stream.cctx.has_b_frames)
            convert = FrameConverter(stream)
            origin_s, due_s = None, compute_next_due_s(after_s, every_s)
            for timestamp_s, frame in decoder.iter_frames(
                self._iter_packets(container, stream, uses_decode_order)
            ):
                origin_s = timestamp_s if origin_s is None else origin_s
                if (time_s := round(timestamp_s - origin_s, 6)) >= due_s:
                    yield Sample(time_s, ArrayImage(convert(frame)))
                    due_s = compute_next_due_s(time_s, every_s)
                decoder.due_s = origin_s + due_s
        if origin_s is None:
            raise InvalidInput(f"{self._path} contains no decodable frame.")
        if decoder.first_corrupt_s is not None:
            self.warnings.append(
                f"The video is damaged, first near {max(decoder.first_corrupt_s - origin_s, 0):.1f} s. "
                "Frames that depend on damaged data were skipped."
            )

    def _read_capture_fps(self, container: InputContainer, stream: av.VideoStream) -> float | None:
        """Return the capture rate of a time-lapse or slow-motion file that declares one."""
        tags, playback_fps = container.metadata | stream.metadata, float(stream.average_rate or 0)
        for name, value in tags.items():
            if _CAPTURE_RATE_TAG.search(name) and re.fullmatch(r"[0-9]+(\.[0-9]*)?", value) and playback_fps:
                capture_fps = float(value)
                # An ordinary recording has the tag too, and drops below that rate in low light.
                is_slow_motion = capture_fps >= max(_MIN_SLOW_MOTION_FPS, 1.9 * playback_fps)
                if not (is_slow_motion or 0 < capture_fps < playback_fps / 1.2):
                    return None
                self.warnings.append(
                    f"The file plays at {playback_fps:.3g} frames/s but declares capture at {capture_fps:g}. "
                    "Times follow the capture rate; --fps overrides it."
                )
                return capture_fps
        for name, value in [*tags.items(), ("file name", self._path.name)]:
            if _ALTERED_SPEED.search(value if name == "file name" else f"{name} {value}"):
                description = (
                    f"The video's {name!r} indicates time-lapse or slow motion, but no capture rate."
                )
                if "capturemode" in name.lower():
                    raise InvalidInput(f"{self._path}: {description} Pass it as --fps.")
                self.warnings.append(f"{description} Times are playback times unless it is passed as --fps.")
                break
        return None

    def _iter_packets(
        self, container: InputContainer, stream: av.VideoStream, uses_decode_order: bool
    ) -> Iterator[Packet]:
        """Yield complete packets with continuous timestamps. Warn at the end if the file is truncated."""
        time_base_s = float(stream.time_base or 1)
        is_joinable = Flags.ts_discont in Flags(container.format.flags)
        first_pts = end_pts = previous_dts = pending = None
        offset, packet_count, duration, previous_step = 0, 0, 0, 0
        is_truncated = has_restarted = had_dts = False
        try:
            for packet in container.demux(stream):
                if not packet.size:
                    continue
                dts = next((each for each in (packet.dts, packet.pts) if each is not None), None)
                dts = (previous_dts or 0) + duration if dts is None else dts
                step = 0 if previous_dts is None else dts - previous_dts
                is_jump = step * time_base_s > _MAX_DROPOUT_S and step > 10 * previous_step > 0
                is_comparable, had_dts = had_dts and packet.dts is not None, packet.dts is not None
                if is_comparable and (
                    step * time_base_s < -_MAX_BACKWARD_STEP_S or (is_joinable and is_jump)
                ):
                    self.warnings.append(
                        f"The video's clock restarts, jumping by {step * time_base_s:.0f} s. "
                        "Its parts were joined without a gap."
                    )
                    offset, step, has_restarted = offset + duration - step, duration, True
                duration, previous_step = packet.duration or max(step, 0), step
                pts = offset + (dts if uses_decode_order or packet.pts is None else packet.pts)
                packet.pts, packet.dts = packet_count if self._fps else pts, None
                previous_dts, packet_count, is_truncated = dts, packet_count + 1, packet.is_corrupt
                first_pts = pts if first_pts is None else min(first_pts, pts)
                end_pts = pts + duration if end_pts is None else max(end_pts, pts + duration)
                if pending is not None:
                    yield pending
                pending = packet
        except av.FFmpegError:
            is_truncated = True
        if pending is not None and not pending.is_corrupt:  # a partial final packet is truncation, not damage
            yield pending
        if first_pts is None or end_pts is None:
            return
        actual_s, declared_s = (end_pts - first_pts) * time_base_s, self._declared_duration_s
        # Matroska declares its end time, not its duration.
        reached_s = max(actual_s, end_pts * time_base_s) if "matroska" in container.format.name else actual_s
        is_short = declared_s and reached_s < declared_s - max(0.25, 2 * actual_s / packet_count)
        if is_short and not has_restarted and packet_count != stream.frames:
            self.warnings.append(
                f"The file is truncated: it contains {actual_s:.1f} s of its declared {declared_s:.1f} s. "
                "The results cover that part."
            )
        elif is_truncated or _is_unfinalized(container):
            self.warnings.append(
                f"The file seems truncated: it ends after {actual_s:.1f} s without having been closed. "
                "The results cover that part."
            )


def _read_declared_duration_s(container: InputContainer, stream: av.VideoStream) -> float | None:
    """Return the video stream's duration from the header, which may differ from the audio's."""
    if container.format.name == "avi" and stream.frames and stream.time_base:
        return float(stream.frames * stream.time_base)  # FFmpeg scales `duration` to the file's size
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    try:
        hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "").split(":"))
    except ValueError:
        is_only_stream = len(container.streams) == 1
        return container.duration / av.time_base if container.duration and is_only_stream else None
    return 3600 * hours + 60 * minutes + seconds


def _is_unfinalized(container: InputContainer) -> bool:
    if container.format.name == "mpegts":
        return all((container.size or 0) % packet_bytes for packet_bytes in _TRANSPORT_PACKET_BYTES)
    return "matroska" in container.format.name and not container.duration
