"""Recent results in Redis, shared by every gateway."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from wingice.errors import SetupError

_PREFIX = "wingice:result:"
_MAX_VALUE_BYTES = 8 * 2**20
_TIMEOUT_S = 0.5
_RETRY_INTERVAL_S = 0.25
_CONNECTION_ERRORS = (RedisError, OSError)  # TimeoutError is an OSError

log = logging.getLogger(__name__)


class RedisCache:
    """After an error, requests bypass Redis until a ping succeeds, so only the first few wait for the timeout."""

    def __init__(self, url: str, ttl_s: float) -> None:
        try:
            # One retry replaces a connection that Redis closed while it was idle.
            pool = BlockingConnectionPool.from_url(
                url, max_connections=32, timeout=None, socket_timeout=None, retry=Retry(NoBackoff(), 1)
            )
        except ValueError:  # its message could quote the password
            raise SetupError("--redis-url must look like redis://:PASSWORD@HOST:PORT.") from None
        self._redis, self._ttl_ms = Redis.from_pool(pool), max(round(ttl_s * 1000), 1)
        self._reconnect_task: asyncio.Task[None] | None = None
        self._writes: dict[str, asyncio.Task[object]] = {}

    async def get(self, key: str) -> bytes | None:
        if write := self._writes.get(key):
            await asyncio.shield(write)
        value: bytes | None = (
            None if self._reconnect_task else await self._try_command(self._redis.get(_PREFIX + key))
        )
        return value

    async def put(self, key: str, value: bytes) -> None:
        """The caller does not wait for Redis to confirm it."""
        if not self._reconnect_task and key not in self._writes and len(value) <= _MAX_VALUE_BYTES:
            command = self._try_command(self._redis.set(_PREFIX + key, value, px=self._ttl_ms))
            self._writes[key] = asyncio.create_task(command)
            self._writes[key].add_done_callback(lambda _: self._writes.pop(key))

    async def aclose(self) -> None:
        await asyncio.gather(*self._writes.values())
        if self._reconnect_task:
            self._reconnect_task.cancel()
        with contextlib.suppress(*_CONNECTION_ERRORS):
            await asyncio.wait_for(self._redis.aclose(), _TIMEOUT_S)

    async def _try_command(self, command: Awaitable[Any]) -> Any:
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                return await command
        except _CONNECTION_ERRORS as error:
            if not self._reconnect_task:
                log.warning("cache is not responding", extra={"fields": {"cause": type(error).__name__}})
                self._reconnect_task = asyncio.create_task(self._wait_until_reachable())
            return None

    async def _wait_until_reachable(self) -> None:
        while self._reconnect_task:
            await asyncio.sleep(_RETRY_INTERVAL_S)
            if await self._try_command(self._redis.ping()):
                self._reconnect_task = None
        log.info("cache is responding")
