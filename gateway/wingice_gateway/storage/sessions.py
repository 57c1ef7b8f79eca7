"""Dashboard sessions. They are stored in the record's database, which every replica shares."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable
from typing import Concatenate, NamedTuple

import sqlalchemy as sa

from wingice.errors import Unauthenticated, Unavailable
from wingice_gateway.keys import hash_secret
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.tables import sessions

IDLE_TIMEOUT_S = 12 * 3600
_RENEWAL_INTERVAL_S = 600
_MAX_SESSIONS_PER_KEY = 256
_QUERY_TIMEOUT_S = 1.0
_RETRY_INTERVAL_S = 1.0


class _Session(NamedTuple):
    key_sha256: str
    expires_at_s: float


class SessionStore:
    """Maps a random token to the hash of the key that signed in. Only the token's hash is stored.

    Each request reads the database, so a sign-out applies on every replica at once. The board must stay
    usable while the database is down: a replica then relies on the sessions that it has seen, and queues
    its writes.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: dict[str, _Session] = {}
        self._unwritten: dict[str, _Session | None] = {}  # None is a pending deletion
        self._writer: asyncio.Task[None] | None = None
        self._retry_at_s = 0.0

    async def create_session(self, key_sha256: str) -> str:
        """Return the new session's token."""
        now_s = time.time()
        self._cache = {name: session for name, session in self._cache.items() if session.expires_at_s > now_s}
        same_key = [name for name, session in self._cache.items() if session.key_sha256 == key_sha256]
        if len(same_key) >= _MAX_SESSIONS_PER_KEY:
            await self._write(min(same_key, key=self._cache.__getitem__), None)
        token = secrets.token_urlsafe(32)
        await self._write(hash_secret(token), _Session(key_sha256, now_s + IDLE_TIMEOUT_S))
        return token

    async def get_key_hash(self, token: str) -> str:
        """Return the hash of the session's key, and extend the session. Raise if it has ended."""
        token_sha256 = hash_secret(token)
        session = await self._read(token_sha256)
        if session is None or session.expires_at_s <= time.time():
            self._cache.pop(token_sha256, None)
            raise Unauthenticated("This session has ended. Sign in again.")
        self._cache[token_sha256] = session
        if (expires_at_s := time.time() + IDLE_TIMEOUT_S) - session.expires_at_s > _RENEWAL_INTERVAL_S:
            self._cache[token_sha256] = session._replace(expires_at_s=expires_at_s)
            with contextlib.suppress(Unavailable):
                await self._query(_extend_session, token_sha256, expires_at_s)
        return session.key_sha256

    async def delete_session(self, token: str) -> None:
        """Raise `Unavailable` if the deletion is not yet stored, so other replicas may not know of it."""
        if not await self._write(hash_secret(token), None):
            raise Unavailable(
                "The session has ended on this gateway, but the database is unavailable, so other replicas may "
                "accept it until the database is back. Revoke the key to end it everywhere now."
            )

    async def aclose(self) -> None:
        if self._writer:
            await asyncio.wait([self._writer], timeout=_QUERY_TIMEOUT_S)
            self._writer.cancel()

    async def _read(self, token_sha256: str) -> _Session | None:
        if token_sha256 in self._unwritten:
            return self._cache.get(token_sha256)
        was_cached = token_sha256 in self._cache
        try:
            session = await self._query(_select_session, token_sha256)
        except Unavailable:
            return self._cache.get(token_sha256)
        # A sign-out may have happened on this replica during the query.
        is_deleted = token_sha256 not in self._cache and (was_cached or token_sha256 in self._unwritten)
        return None if is_deleted else session

    async def _write(self, token_sha256: str, session: _Session | None) -> bool:
        """Apply the change locally, and return whether the database stored it in time."""
        if session:
            self._cache[token_sha256] = session
        else:
            self._cache.pop(token_sha256, None)
        self._unwritten[token_sha256] = session
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._flush_writes())
        await asyncio.wait([self._writer], timeout=2 * _QUERY_TIMEOUT_S)
        return token_sha256 not in self._unwritten

    async def _flush_writes(self) -> None:
        while changes := dict(self._unwritten):
            try:
                await self._database.run(_store_sessions, changes)
            except Unavailable:
                await asyncio.sleep(_RETRY_INTERVAL_S)
                continue
            for token_sha256, session in changes.items():
                if self._unwritten[token_sha256] is session:
                    del self._unwritten[token_sha256]

    async def _query[**P, T](
        self, query: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """After a failure, fail fast for `_RETRY_INTERVAL_S`, so that a hung database delays few requests."""
        if time.monotonic() >= self._retry_at_s:
            try:
                async with asyncio.timeout(_QUERY_TIMEOUT_S):
                    return await self._database.run(query, *args, **kwargs)
            except Unavailable, TimeoutError:
                self._retry_at_s = time.monotonic() + _RETRY_INTERVAL_S
        raise Unavailable("The session store is unavailable.")


def _select_session(database: Database, token_sha256: str) -> _Session | None:
    query = sa.select(sessions.c.key_sha256, sessions.c.expires_at_s)
    with database.reading() as connection:
        row = connection.execute(query.where(sessions.c.token_sha256 == token_sha256)).first()
    return _Session(*row) if row else None


def _extend_session(database: Database, token_sha256: str, expires_at_s: float) -> None:
    """An update and not an insertion, so it cannot restore a session that another replica deleted."""
    with database.writing() as connection:
        connection.execute(
            sessions.update().where(sessions.c.token_sha256 == token_sha256).values(expires_at_s=expires_at_s)
        )


def _store_sessions(database: Database, changes: dict[str, _Session | None]) -> None:
    rows = [{"token_sha256": name, **session._asdict()} for name, session in changes.items() if session]
    is_obsolete = sessions.c.token_sha256.in_(list(changes)) | (sessions.c.expires_at_s < time.time())
    with database.writing() as connection:
        connection.execute(sessions.delete().where(is_obsolete))
        if rows:
            connection.execute(sessions.insert(), rows)
