"""A pooled HTTP client for one backend, which also tracks its catalogue and health."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Mapping
from typing import Self
from urllib.parse import urlsplit

import aiohttp
from pydantic import BaseModel, ValidationError

from wingice.codecs import problems, tracing
from wingice.codecs.backend import BackendResponse, Catalogue
from wingice.domain.assessment import BackendName
from wingice.domain.models import ModelInfo
from wingice.errors import Overloaded, SetupError, Unavailable, WingiceError
from wingice.pipeline.protocols import BackendResult

_POLL_INTERVAL_S = 0.25  # shorter than any restart, so that a change of weights is always detected
_POLL_TIMEOUT_S = 2
_UNRESPONSIVE_TIMEOUT_S = 5  # after this long without a response, requests fail immediately
_MAX_POOL_AGE_S = 10  # load balancing is per connection, so only new connections reach new replicas
_MAX_CONCURRENT_REQUESTS = 256

log = logging.getLogger(__name__)


class BackendClient:
    def __init__(self, name: BackendName, url: str, catalogue_path: str) -> None:
        address = urlsplit(url)
        if address.scheme not in {"http", "https"} or not address.hostname:
            raise SetupError(f"--{name}-url must look like http://HOST:PORT.")
        self._name, self._url, self._catalogue_path = name, url.rstrip("/"), catalogue_path
        self._catalogue, self._is_catalogue_stale = Catalogue.from_models(()), True
        self._last_response_at, self._is_unresponsive = -math.inf, True
        self._request_counts: Counter[aiohttp.ClientSession] = Counter()
        self._replace_pool()

    async def open(self) -> Self:
        """Start polling. A backend that has not started yet is not an error."""
        await self._poll_catalogue()
        self._monitor_task = asyncio.create_task(self._monitor_backend())
        return self

    def get_models(self) -> Mapping[str, ModelInfo]:
        """While the catalogue may be stale, hashes are blank, so that cache lookups miss."""
        blank_hash = {"hash": ""}
        return {
            model.name: model.model_copy(update=blank_hash) if self._is_catalogue_stale else model
            for model in self._catalogue.models
        }

    async def send_request[T](
        self, path: str, body: bytes, response_type: type[BackendResponse[T]]
    ) -> BackendResult[T]:
        if self._is_unresponsive:
            raise self._make_unavailable_error()
        if self._request_counts.total() >= _MAX_CONCURRENT_REQUESTS:
            raise self._make_overloaded_error()
        response = await self._request_with_retry(path, body, response_type)
        self._is_catalogue_stale = response.fingerprint != self._catalogue.fingerprint
        return BackendResult(response.value, response.model_hash, response.stage_seconds)

    async def aclose(self) -> None:
        self._monitor_task.cancel()
        await asyncio.wait([self._monitor_task])
        await asyncio.gather(*(pool.close() for pool in self._request_counts))

    async def _request_with_retry[M: BaseModel](
        self, path: str, body: bytes | None, response_type: type[M]
    ) -> M:
        pool = self._pool
        self._request_counts[pool] += 1
        try:
            try:
                status, content = await self._request_once(pool, path, body)
            except aiohttp.ClientError:  # a replica has stopped; the request is idempotent
                status, content = await self._request_once(pool, path, body)
            if status != 200:
                if status == 503 and b'"detail"' not in content:  # the server's own queue is full
                    raise self._make_overloaded_error()
                problem = problems.Problem.model_validate_json(content)
                raise problems.decode_error(problem.code, problem.detail)
            response = response_type.model_validate_json(content)
        except aiohttp.ClientError, ValidationError:
            self._is_catalogue_stale = True
            raise self._make_unavailable_error() from None
        finally:
            self._request_counts[pool] -= 1
        self._last_response_at = time.monotonic()
        return response

    async def _request_once(
        self, pool: aiohttp.ClientSession, path: str, body: bytes | None
    ) -> tuple[int, bytes]:
        method, url = "GET" if body is None else "POST", self._url + path
        headers = tracing.get_propagation_headers()
        async with pool.request(method, url, data=body, headers=headers, allow_redirects=False) as response:
            return response.status, await response.read()

    async def _monitor_backend(self) -> None:
        while True:
            await asyncio.sleep(_POLL_INTERVAL_S)
            if time.monotonic() - self._pool_created_at > _MAX_POOL_AGE_S:
                self._replace_pool()
            for pool in [
                pool
                for pool, request_count in self._request_counts.items()
                if pool is not self._pool and not request_count
            ]:
                del self._request_counts[pool]
                await pool.close()
            if (
                self._is_catalogue_stale
                or self._is_unresponsive
                or time.monotonic() - self._last_response_at > _POLL_INTERVAL_S / 4
            ):
                await self._poll_catalogue()

    async def _poll_catalogue(self) -> None:
        try:
            async with asyncio.timeout(_POLL_TIMEOUT_S):
                catalogue = await self._request_with_retry(self._catalogue_path, None, Catalogue)
        except WingiceError, TimeoutError:
            elapsed_s = time.monotonic() - self._last_response_at
            self._is_catalogue_stale |= elapsed_s > _POLL_TIMEOUT_S
            if elapsed_s > _UNRESPONSIVE_TIMEOUT_S and not self._is_unresponsive:
                self._is_unresponsive = True
                log.warning("backend is not responding", extra={"fields": {"backend": self._name}})
            return
        if self._is_unresponsive or catalogue.fingerprint != self._catalogue.fingerprint:
            hashes = {model.name: model.hash for model in catalogue.models}
            log.info("backend is responding", extra={"fields": {"backend": self._name, "models": hashes}})
        self._catalogue, self._is_catalogue_stale, self._is_unresponsive = catalogue, False, False

    def _replace_pool(self) -> None:
        self._pool = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(sock_connect=_POLL_TIMEOUT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
        )
        self._pool_created_at, self._request_counts[self._pool] = time.monotonic(), 0

    def _make_unavailable_error(self) -> Unavailable:
        return Unavailable(f"The {self._name} backend is not responding; retry after 1 s.")

    def _make_overloaded_error(self) -> Overloaded:
        return Overloaded(f"The {self._name} backend's request queue is full; retry after 1 s.")
