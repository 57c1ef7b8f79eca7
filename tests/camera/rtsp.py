"""A small RTSP server for loopback: H.264 in RTP, interleaved over TCP (RFC 2326 and RFC 6184)."""

import base64
import re
import socket
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av
import cv2
import numpy as np

CLOCK_HZ = 90_000
_PAYLOAD_BYTES = 8000
_SDP = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"  # noqa: E501


class Encoder:
    """H.264 as a network camera encodes it: no B-frames, and one keyframe per second."""

    def __init__(self, size, fps, **options):
        self._codec = codec = av.CodecContext.create("libx264", "w")
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"
        codec.time_base, codec.framerate, codec.thread_count = Fraction(1, fps), fps, 1
        keyframe_options = f"keyint={fps}:min-keyint={fps}:scenecut=0"
        codec.options = {
            "preset": "superfast",
            "tune": "zerolatency",
            "x264-params": keyframe_options,
        } | options
        self._count = 0

    def __call__(self, rgb):
        frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
        frame.pts, self._count = self._count, self._count + 1
        return b"".join(map(bytes, self._codec.encode(frame)))


def add_noise(rgb, sigma=2):
    noise = cv2.randn(np.empty(rgb.shape[:2], np.int16), 0, sigma)
    return cv2.add(rgb, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


class Feed:
    """A simulated camera with a static scene. `fault` is one of FAULTS, or None."""

    FAULTS = ("disconnected", "stalled", "frozen_image", "frozen_clock", "black")

    def __init__(self, rgb, fps=10):
        self.rgb, self.fps, self.fault = rgb, fps, None
        self.encoding = {"qp": "25"}  # hides the noise between key frames, so that those frames are all equal
        self.started_s = None  # when the first frame of the newest session was sent

    def iter_frames(self):
        encode, image = Encoder(self.rgb.shape[1::-1], self.fps, **self.encoding), self.rgb
        while True:
            if self.fault not in {"frozen_image", "frozen_clock"}:
                image = add_noise(self.rgb // 64 if self.fault == "black" else self.rgb, sigma=0.6)
            yield encode(image)


def _packetize(access_unit):
    """Yield each RTP payload, and whether it is_frame_end the frame."""
    units = [unit.rstrip(b"\0") for unit in access_unit.split(b"\0\0\1")[1:]]
    for index, unit in enumerate(units, 1):
        if len(unit) <= _PAYLOAD_BYTES:
            yield unit, index == len(units)
            continue
        for start in range(1, len(unit), _PAYLOAD_BYTES):
            is_last = start + _PAYLOAD_BYTES >= len(unit)
            header = bytes([unit[0] & 0xE0 | 28, (start == 1) << 7 | is_last << 6 | unit[0] & 0x1F])
            yield header + unit[start : start + _PAYLOAD_BYTES], is_last and index == len(units)


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            while request := self._read_request():
                method, address, headers = request
                feed = self.server.feeds[re.match(r"rtsps?://[^/]+/([^/]+)", address)[1]]
                if feed.fault == "disconnected":
                    return None
                if headers.get("authorization") != self.server.authorization:
                    self._send_response(
                        headers, {"WWW-Authenticate": 'Basic realm="camera"'}, "401 Unauthorized"
                    )
                elif method == "DESCRIBE":
                    self._send_response(headers, {"Content-Type": "application/sdp"}, body=_SDP)
                else:
                    self._send_response(
                        headers, {"Session": "1", "Transport": "RTP/AVP/TCP;unicast;interleaved=0-1"}
                    )
                    if method == "PLAY":
                        return self._play(feed)
        return None

    def _read_request(self):
        lines = []
        while line := self.rfile.readline().decode().strip():
            lines.append(line)
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines[1:])}
        return lines and (*lines[0].split()[:2], headers)

    def _send_response(self, request_headers, headers, status="200 OK", body=""):
        headers = {"CSeq": request_headers["cseq"], "Content-Length": len(body)} | headers
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self.wfile.write(f"RTSP/1.0 {status}\r\n{lines}\r\n{body}".encode())

    def _play(self, feed):
        feed.started_s = started_s = time.time()
        sequence, timestamp, frames = 0, 0, feed.iter_frames()
        for tick in range(24 * 3600 * feed.fps):
            if (
                self.server.closing.wait(started_s + tick / feed.fps - time.time())
                or feed.fault == "disconnected"
            ):
                return
            if feed.fault == "stalled":
                continue
            if feed.fault != "frozen_clock":
                timestamp = CLOCK_HZ + tick * CLOCK_HZ // feed.fps
            output = bytearray()
            for payload, is_frame_end in _packetize(next(frames)):
                sequence = (sequence + 1) % 2**16
                output += struct.pack(">cBH", b"$", 0, 12 + len(payload))
                output += (
                    struct.pack(">BBHII", 0x80, is_frame_end << 7 | 96, sequence, timestamp, 1) + payload
                )
            self.wfile.write(output)


@contextmanager
def run_rtsp_server(feeds, login="admin:hunter2", ssl_context=None):
    """Serve each feed at the yielded address plus /NAME."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Session, bind_and_activate=False) as server:
        server.feeds, server.closing, server.daemon_threads = feeds, threading.Event(), True
        server.authorization = "Basic " + base64.b64encode(login.encode()).decode()
        server.request_queue_size = socket.SOMAXCONN
        server.server_bind()
        server.server_activate()
        if ssl_context:
            server.socket = ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{'rtsps' if ssl_context else 'rtsp'}://{login}@127.0.0.1:{server.server_address[1]}"
        finally:
            server.closing.set()
            server.shutdown()
