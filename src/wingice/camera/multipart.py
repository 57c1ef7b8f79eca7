"""Splitting a motion-JPEG response (multipart/x-mixed-replace) into its images."""

import re
from collections.abc import Iterator

from wingice.domain.limits import MAX_IMAGE_BYTES
from wingice.errors import Unavailable

_MAX_HEADER_BYTES = 8192
_HEADER_END = re.compile(rb"\r?\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"^content-length:\s*([0-9]{1,12})", re.IGNORECASE | re.MULTILINE)
_DECLARED_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)
_BOUNDARY_LINE = re.compile(rb"^--+([^\r\n]+)", re.MULTILINE)


def iter_parts(chunks: Iterator[bytes], content_type: str) -> Iterator[bytes]:
    """Yield each part's body as soon as it is complete.

    Cameras often declare a different boundary from the one they send, which a MIME parser rejects. A part
    therefore ends at its Content-Length, or else at the boundary that introduced it.
    """
    declared = _DECLARED_BOUNDARY.search(content_type)
    boundary, buffer = declared[1].encode() if declared else b"", bytearray()
    try:
        while True:
            while not (header_end := _HEADER_END.search(buffer, len(buffer) - len(buffer.lstrip()))):
                _extend_buffer(buffer, chunks, _MAX_HEADER_BYTES)
            header = bytes(buffer[: header_end.start()])
            del buffer[: header_end.end()]
            if line := _BOUNDARY_LINE.search(header):
                boundary = line[1]
            if length := _CONTENT_LENGTH.search(header):
                size = int(length[1])
                while len(buffer) < size:
                    _extend_buffer(buffer, chunks, MAX_IMAGE_BYTES)
            else:
                size = _read_to_boundary(buffer, chunks, boundary)
            body = bytes(buffer[:size])
            del buffer[:size]
            if body and not re.search(rb"(?im)^content-type:\s*(?:audio|text)/", header):
                yield body
    except EOFError:
        return


def _read_to_boundary(buffer: bytearray, chunks: Iterator[bytes], boundary: bytes) -> int:
    delimiter = re.compile(rb"(?:\r?\n-*|--+)" + re.escape(boundary.strip(b"- ")) + rb"-* *\r?\n")
    start = 0
    while not (match := delimiter.search(buffer, start)):
        start = max(len(buffer) - len(boundary) - 64, 0)
        _extend_buffer(buffer, chunks, MAX_IMAGE_BYTES)
    return match.start()


def _extend_buffer(buffer: bytearray, chunks: Iterator[bytes], max_bytes: int) -> None:
    if len(buffer) > max_bytes:
        raise Unavailable(f"The motion-JPEG stream has no part delimiter within {max_bytes} bytes.")
    if (chunk := next(chunks, None)) is None:
        raise EOFError
    buffer += chunk
