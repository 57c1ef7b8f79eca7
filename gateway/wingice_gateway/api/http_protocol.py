"""An HTTP/1.1 protocol that bounds the time and size of request headers, which uvicorn does not."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from wingice.codecs.asgi import GRACE_S

_MAX_HEADER_BYTES = 2**16


class BoundedHttpProtocol(HttpToolsProtocol):
    _timer: asyncio.TimerHandle | None = None
    _header_bytes: int | None = 0  # None while a body is being read

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._start_timer()

    def data_received(self, data: bytes | memoryview) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
        if self._timer is None and (self.cycle is None or self.cycle.response_complete):
            self._start_timer()  # also bounds the remaining body of a refused request
        super().data_received(data)
        if self._header_bytes is not None and self._header_bytes > _MAX_HEADER_BYTES:
            self.transport.close()

    def on_headers_complete(self) -> None:
        self._header_bytes = None
        self._stop_timer()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        self._stop_timer()
        super().on_message_complete()
        if self.cycle and self.cycle.response_complete:
            self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        self._timer = self.loop.call_later(GRACE_S, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
