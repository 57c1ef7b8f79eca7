"""A video decoder that skips the packets on which no requested frame depends."""

import math
from collections import deque
from collections.abc import Iterator

import av

from wingice.imaging.video import CorruptionFilter
from wingice.runtime import get_cpu_limit
from wingice.video.source import TIMESTAMP_TOLERANCE_S

type Packet = av.Packet[av.VideoStream]

_MAX_BUFFERED_BYTES = 2**25  # of packets that may never need decoding
_START_CODE = b"\0\0\1"
_H264_SLICE, _H264_IDR_SLICE = 1, 5
_HEVC_IRAP_TYPES, _HEVC_FIRST_NON_SLICE_TYPE = range(16, 24), 32


class SkippingDecoder:
    """Buffers packets until a frame is due, and drops them if a later random access point comes first."""

    def __init__(self, stream: av.VideoStream, time_base_s: float, restamp_in_order: bool) -> None:
        """With `restamp_in_order`, frames take the packets' times in output order, ignoring their own."""
        self.due_s = -math.inf  # advanced by the caller; earlier frames may be skipped
        self.first_corrupt_s: float | None = None
        self._codec, self._time_base_s = stream.cctx, time_base_s
        self._codec.thread_type, self._codec.thread_count = "AUTO", min(get_cpu_limit(), 8)
        self._pending_timestamps: deque[int] | None = deque() if restamp_in_order else None
        self._corruption_filter = CorruptionFilter(is_intact=True)

    def iter_frames(self, packets: Iterator[Packet]) -> Iterator[tuple[float, av.VideoFrame]]:
        buffered: deque[Packet] = deque()
        buffered_bytes, latest_s, needs_flush = 0, -math.inf, False
        for packet in packets:
            time_s = (packet.pts or 0) * self._time_base_s
            is_before_due = max(latest_s, time_s - 2 * TIMESTAMP_TOLERANCE_S) < self.due_s
            if is_before_due and self._pending_timestamps is None and self._is_random_access_point(packet):
                buffered.clear()
                buffered_bytes, needs_flush = 0, True
            buffered.append(packet)
            buffered_bytes, latest_s = buffered_bytes + packet.size, max(latest_s, time_s)
            while buffered and (latest_s >= self.due_s or buffered_bytes > _MAX_BUFFERED_BYTES):
                if needs_flush:
                    self._codec.flush_buffers()
                    needs_flush = False
                buffered_bytes -= buffered[0].size
                yield from self._decode_packet(buffered.popleft())
            if latest_s >= self.due_s and self._codec.codec.intra_only:  # frame threads would delay it
                yield from self._decode_packet(None)
                needs_flush = True
        if not needs_flush:
            yield from self._decode_packet(None)

    def _is_random_access_point(self, packet: Packet) -> bool:
        """Containers also flag the start of an intra refresh cycle as a keyframe, though it is predicted."""
        if not packet.is_keyframe or self._codec.name not in {"h264", "hevc"}:
            return packet.is_keyframe
        for header in _iter_nal_headers(bytes(packet), self._codec.name, self._codec.extradata):
            if self._codec.name == "hevc":
                if (nal_type := header[0] >> 1 & 0x3F) < _HEVC_FIRST_NON_SLICE_TYPE:
                    return nal_type in _HEVC_IRAP_TYPES
            elif (nal_type := header[0] & 0x1F) in {_H264_SLICE, _H264_IDR_SLICE}:
                # Exp-Golomb codes of first_mb_in_slice = 0, then of slice_type = 2 or 7: an I slice.
                return nal_type == _H264_IDR_SLICE or header[1] >> 4 == 0b1_011 or header[1] == 0b1_0001000
        return False

    def _decode_packet(self, packet: Packet | None) -> Iterator[tuple[float, av.VideoFrame]]:
        """A `packet` of None drains the decoder."""
        time_s = self.due_s if packet is None else (packet.pts or 0) * self._time_base_s
        if packet is not None:
            if packet.is_corrupt:
                self._record_corruption(time_s)
                return
            self._corruption_filter.add_packet(packet)
        if self._pending_timestamps is not None and packet is not None and not packet.is_discard:
            self._pending_timestamps.append(packet.pts or 0)
        elif self._codec.name == "h264":  # in H.265, a non-reference frame may still serve a higher layer
            self._codec.skip_frame = "NONREF" if time_s < self.due_s else "DEFAULT"
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self._record_corruption(time_s)
            return
        for frame in frames:
            timestamp = self._pending_timestamps.popleft() if self._pending_timestamps else frame.pts or 0
            if frame.is_corrupt:
                self._record_corruption(timestamp * self._time_base_s)
            elif self._corruption_filter.accept_frame(frame):
                yield timestamp * self._time_base_s, frame

    def _record_corruption(self, time_s: float) -> None:
        self._corruption_filter.mark_corrupt()
        if self.first_corrupt_s is None and math.isfinite(time_s):
            self.first_corrupt_s = time_s


def _iter_nal_headers(data: bytes, codec_name: str, extradata: bytes | None) -> Iterator[bytes]:
    """Yield the first two bytes of each NAL unit, in Annex B or in length-prefixed (MP4) form."""
    if not extradata or extradata[0] != 1:
        yield from (unit[:2] for unit in data.split(_START_CODE)[1:] if len(unit) >= 2)
        return
    length_offset = 4 if codec_name == "h264" else 21
    prefix_size, position = (int.from_bytes(extradata[length_offset : length_offset + 1]) & 3) + 1, 0
    while (start := position + prefix_size) + 2 <= len(data):
        yield data[start : start + 2]
        position = start + int.from_bytes(data[position:start])
