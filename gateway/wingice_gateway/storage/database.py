"""Connections to the record, its migration, and the threads that keep queries off the event loop."""

import asyncio
import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate

import sqlalchemy as sa

from wingice.errors import SetupError, Unavailable
from wingice.runtime import get_data_directory
from wingice_gateway.storage import tables
from wingice_gateway.storage.sqlite_file import SqliteFile

_LOCK_TIMEOUT_S = 5
_REQUEST_TIMEOUT_S = 10
_REQUEST_THREAD_COUNT, _BACKGROUND_THREAD_COUNT = 4, 4
_WRITER_LOCK_ID = int.from_bytes(b"wingice")
_POSTGRESQL_OPTIONS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
}


def get_default_url() -> str:
    return sa.URL.create("sqlite", database=str(get_data_directory() / "record.sqlite")).render_as_string()


class Database:
    """Connects on first use. While the database is unreachable, every operation raises `Unavailable`."""

    def __init__(self, url_text: str) -> None:
        url = parse_database_url(url_text)
        is_sqlite = url.drivername == "sqlite"
        path = Path(str(url.database)).absolute()
        self._file = SqliteFile(path) if is_sqlite else None
        # Names this database's local files. str(url) omits the password, so changing that keeps the name.
        self.digest = hashlib.sha256(str(path if is_sqlite else url).encode()).hexdigest()[:16]
        self._engine = sa.create_engine(
            url,
            connect_args={"timeout": _LOCK_TIMEOUT_S} if is_sqlite else _POSTGRESQL_OPTIONS | dict(url.query),
            pool_size=_REQUEST_THREAD_COUNT + 1,
            pool_pre_ping=not is_sqlite,
            hide_parameters=True,  # otherwise an error would write an image to the log
        )
        sa.event.listen(self._engine, "connect", self._configure_connection)
        self._open_lock, self._is_open = threading.Lock(), False
        self._write_lock = threading.Lock()  # SQLite's own lock is polled, which can starve a writer
        self._background_pool = ThreadPoolExecutor(_BACKGROUND_THREAD_COUNT, "record-background")
        self._request_pool = ThreadPoolExecutor(_REQUEST_THREAD_COUNT, "record")

    def open(self) -> None:
        """Create or migrate the tables. A current schema needs no write lock."""
        with self._open_lock, _raise_unavailable():
            if self._is_open and not (self._file and self._file.was_replaced()):
                return
            self._is_open = False
            if self._file:
                self._file.create()
                self._engine.dispose()
            with self._engine.connect() as connection:
                is_current = _get_revision(connection) == tables.REVISION
            if not is_current:
                with self._begin_transaction() as connection:
                    migrate_schema(connection)
            if self._file:
                self._file.hold()
            self._is_open = True

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        self.open()
        with _raise_unavailable(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Yield a transaction that is durable when the block ends. Writers are serialised across gateways."""
        self.open()
        with _raise_unavailable():
            inode = self._file and self._file.get_inode()
            with self._begin_transaction() as connection:
                yield connection
            if self._file and (inode is None or self._file.get_inode() != inode):
                raise Unavailable("The record is unavailable: its file was deleted during a write.")

    def run_in_background[**P, T](
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Run `work` without a timeout, on threads that a slow request cannot occupy."""
        return asyncio.wrap_future(self._background_pool.submit(work, self, *args, **kwargs))

    async def run[**P, T](
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        try:
            async with asyncio.timeout(_REQUEST_TIMEOUT_S):
                return await asyncio.wrap_future(self._request_pool.submit(work, self, *args, **kwargs))
        except TimeoutError:
            raise Unavailable(f"The record did not answer within {_REQUEST_TIMEOUT_S} s.") from None

    def close(self) -> None:
        for pool in (self._background_pool, self._request_pool):
            pool.shutdown(wait=False, cancel_futures=True)
        self._engine.dispose()
        if self._file:
            self._file.close()

    @contextmanager
    def _begin_transaction(self) -> Iterator[sa.Connection]:
        if not self._write_lock.acquire(timeout=_LOCK_TIMEOUT_S):
            raise Unavailable(f"The record is unavailable: another write has taken over {_LOCK_TIMEOUT_S} s.")
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(
                    "BEGIN IMMEDIATE" if self._file else f"SELECT pg_advisory_xact_lock({_WRITER_LOCK_ID})"
                )
                yield connection
        finally:
            self._write_lock.release()

    def _configure_connection(self, connection: Any, _: object) -> None:
        if self._file:
            connection.isolation_level = None  # `_begin_transaction` issues BEGIN
            for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
                connection.execute(f"PRAGMA {pragma}")
        else:  # a gateway that stalls in a transaction must not block the others
            connection.execute(f"SET idle_in_transaction_session_timeout = '{_LOCK_TIMEOUT_S}s'")
            connection.execute(f"SET lock_timeout = '{_REQUEST_TIMEOUT_S}s'")
            connection.commit()


def parse_database_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
        url = None
    if url and url.get_backend_name() in {"postgres", "postgresql"}:
        return url.set(drivername="postgresql+psycopg")
    if url and url.get_backend_name() == "sqlite" and url.database not in {None, "", ":memory:"}:
        return url.set(drivername="sqlite")
    raise SetupError("--database-url must be sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME.")


def migrate_schema(connection: sa.Connection, target: str = "head") -> None:
    revision = _get_revision(connection)
    if revision == tables.REVISION:
        return
    if revision is not None and revision > tables.REVISION:
        raise SetupError(
            f"The record has format {revision}, from a newer wingice; this one reads up to {tables.REVISION}."
        )
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "wingice_gateway.storage:migrations")
    command.upgrade(settings, target)


def _get_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return revision


@contextmanager
def _raise_unavailable() -> Iterator[None]:
    try:
        yield
    except (sa.exc.DBAPIError, sa.exc.TimeoutError, sqlite3.Error, OSError) as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        raise Unavailable(f"The record is unavailable: {cause}") from None
