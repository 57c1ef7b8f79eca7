"""Fetches weather reports from the address that the operator configured."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime

from wingice.domain.metar import MAX_METAR_LENGTH
from wingice.errors import InvalidInput, TooLarge, WingiceError
from wingice_gateway.ground.weather import SiteReport, parse_feed

_TIMEOUT_S = 20
_RETRY_INTERVAL_S = 30

log = logging.getLogger(__name__)


class WeatherPoller:
    """`error` describes the last attempt's failure. It never holds the address, which may hold a token."""

    def __init__(
        self, url: str, interval_s: float, store: Callable[[Sequence[SiteReport]], Awaitable[None]]
    ) -> None:
        self._url, self._interval_s, self._store = url, interval_s, store
        self.error: str | None = None

    async def run(self) -> None:
        import httpx  # only a gateway that polls pays for the import

        async with httpx.AsyncClient(timeout=_TIMEOUT_S) as client:
            while True:
                try:
                    async with asyncio.timeout(_TIMEOUT_S), client.stream("GET", self._url) as response:
                        if response.status_code != httpx.codes.OK:  # redirects are not followed
                            raise InvalidInput(f"The server answered with status {response.status_code}.")
                        body = b""
                        async for chunk in response.aiter_bytes():
                            if len(body := body + chunk) > MAX_METAR_LENGTH:
                                raise TooLarge(f"The response exceeds {MAX_METAR_LENGTH:,} bytes.")
                    await self._store(parse_feed(body.decode(), datetime.now(UTC), skip_invalid=True))
                    self.error = None
                except (httpx.HTTPError, TimeoutError, UnicodeDecodeError, WingiceError) as error:
                    self.error = f"Weather polling failed: {str(error) or type(error).__name__}"
                    log.warning("%s", self.error)
                await asyncio.sleep(
                    min(self._interval_s, _RETRY_INTERVAL_S) if self.error else self._interval_s
                )
