"""A closed-loop HTTP client, light enough to share the cores with the server that it measures."""

import itertools
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock

import httptools

type Worker = Callable[[bytes], object]

_BOUNDARY = "bench-4f1c9a7d0b6e42c3a85d"
_PART_HEADER = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n'


def encode_form_prefix(fields: Mapping[str, object]) -> bytes:
    """Return a multipart form up to the start of its image."""
    parts = (_PART_HEADER % (name, "") + f"{value}\r\n" for name, value in fields.items())
    return ("".join(parts) + _PART_HEADER % ("image", '; filename="a.jpg"')).encode()


def iter_form_prefixes(field_sets: Sequence[Mapping[str, object]]) -> Iterator[bytes]:
    return itertools.cycle([encode_form_prefix(fields) for fields in field_sets])


class _Response:
    body, is_complete = b"", False

    def on_body(self, chunk: bytes) -> None:
        self.body += chunk

    def on_message_complete(self) -> None:
        self.is_complete = True


@dataclass(frozen=True)
class Endpoint:
    """With `form_prefixes`, each image is sent in the next form; without, as the raw body."""

    port: int
    path: str
    form_prefixes: Iterator[bytes] | None = None

    def connect(self) -> Callable[[bytes], bytes]:
        """Return a function that posts an image on a new connection. http.client would add 0.4 ms per request."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        content_type, suffix = "application/octet-stream", b""
        if self.form_prefixes:
            content_type, suffix = (
                f"multipart/form-data; boundary={_BOUNDARY}",
                f"\r\n--{_BOUNDARY}--\r\n".encode(),
            )
        head = f"POST {self.path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        head += f"Content-Type: {content_type}\r\nContent-Length: %d\r\n\r\n"

        def post_image(image: bytes) -> bytes:
            parts = next(self.form_prefixes) if self.form_prefixes else b"", image, suffix
            connection.sendall(b"".join(((head % sum(map(len, parts))).encode(), *parts)))
            response = _Response()
            parser = httptools.HttpResponseParser(response)
            while not response.is_complete and (received := connection.recv(2**16)):
                parser.feed_data(received)
            status, body = parser.get_status_code(), response.body
            if (
                not response.is_complete
                or status != 200
                or b'"mask"' not in body
                or b'"unavailable":["' in body
            ):
                raise ConnectionError(f"{self.path} returned status {status}: {body[:200]!r}")
            return body

        return post_image

    def is_responding(self, image: bytes) -> bool:
        try:
            return bool(self.connect()(image))
        except OSError:
            return False


def measure_rate(workers: Sequence[Worker], frames: Iterator[bytes], seconds: float) -> float:
    """Return images completed per second, with every worker kept busy."""
    lock, started = Lock(), time.perf_counter()

    def run_worker(worker: Worker) -> int:
        completed_count = 0
        while time.perf_counter() - started < seconds:
            with lock:
                frame = next(frames)
            worker(frame)
            completed_count += 1
        return completed_count

    with ThreadPoolExecutor(len(workers)) as pool:
        return sum(pool.map(run_worker, workers)) / (time.perf_counter() - started)


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started
