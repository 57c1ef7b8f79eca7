"""Backup and restore of the record. A backup is a SQLite record, whichever database it was made from."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from wingice.errors import InvalidInput, Unavailable
from wingice.runtime import replace_atomically
from wingice_gateway.storage import tables
from wingice_gateway.storage.database import migrate_schema, parse_database_url

# Restoring sessions would undo sign-outs. The schema version is written by the migrations.
_EXCLUDED_TABLES = {"sessions", "alembic_version"}
_BATCH_ROWS, _BATCH_ROWS_WITH_IMAGES = 5_000, 8


def back_up_record(database_url: str, backup_path: Path) -> dict[str, int]:
    """Write a consistent snapshot, and return each table's row count. Gateways may keep running.

    The source is not migrated, so a newer wingice can back up the record of an older one that is in service.
    """
    url = parse_database_url(database_url)
    if backup_path.exists():
        raise InvalidInput(f"{backup_path} already exists. Choose another name for the backup.")
    with _open_snapshot(url) as source, replace_atomically(backup_path) as temporary_path:
        temporary_path.touch(0o600)
        with _open_transaction(_make_sqlite_url(temporary_path)) as target:
            revision = _read_revision(source)
            migrate_schema(target, revision)
            return _copy_tables(source, target, _list_table_names(target))


def restore_record(backup_path: Path, database_url: str) -> dict[str, int]:
    """Copy a backup into an empty database in one transaction, and return each table's row count."""
    url = parse_database_url(database_url)
    with ExitStack() as stack:
        source = stack.enter_context(_open_snapshot(_make_sqlite_url(backup_path)))
        if _read_revision(source) != tables.REVISION:  # migrate a copy, so that the backup stays as it is
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="wingice-restore-"))
            copy_url = _make_sqlite_url(Path(directory, "record.sqlite"))
            back_up_record(source.engine.url.render_as_string(), Path(str(copy_url.database)))
            source = stack.enter_context(_open_transaction(copy_url))
            migrate_schema(source)
        if url.drivername == "sqlite" and not (path := Path(str(url.database))).exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
        with _open_transaction(url) as target:
            table_names = _list_table_names(source)
            _check_empty(target, table_names)
            migrate_schema(target)
            return _copy_tables(source, target, table_names)


def _make_sqlite_url(path: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(path))


@contextmanager
def _open_transaction(url: sa.URL, is_snapshot: bool = False) -> Iterator[sa.Connection]:
    is_sqlite = url.drivername == "sqlite"
    isolation_level = "REPEATABLE READ" if is_snapshot and not is_sqlite else None
    engine = sa.create_engine(
        url, poolclass=sa.NullPool, hide_parameters=True, isolation_level=isolation_level
    )
    try:
        with engine.begin() as connection:
            if is_sqlite:  # the driver would begin only at the first insertion
                connection.exec_driver_sql("BEGIN" if is_snapshot else "BEGIN IMMEDIATE")
            yield connection
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise Unavailable(f"Nothing was copied, because of a database error: {cause}") from None
    finally:
        engine.dispose()


@contextmanager
def _open_snapshot(url: sa.URL) -> Iterator[sa.Connection]:
    if url.drivername == "sqlite" and not Path(str(url.database)).is_file():  # connecting would create it
        raise InvalidInput(f"{url.database} does not exist.")
    with _open_transaction(url, is_snapshot=True) as connection:
        yield connection


def _read_revision(connection: sa.Connection) -> str:
    name = connection.engine.url.database
    if not sa.inspect(connection).has_table("alembic_version"):
        raise InvalidInput(f"{name} does not hold a wingice record.")
    revision: str = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if revision > tables.REVISION:
        raise InvalidInput(
            f"{name} has format {revision}; this wingice reads up to {tables.REVISION}. Upgrade it."
        )
    return revision


def _list_table_names(backup: sa.Connection) -> set[str]:
    """A backup has exactly the tables that the migrations create; a shared database may have others."""
    return set(sa.inspect(backup).get_table_names()) - _EXCLUDED_TABLES


def _reflect_tables(connection: sa.Connection, names: set[str]) -> list[sa.Table]:
    """Return the named tables as this database has them, each after those that it references."""
    metadata = sa.MetaData()
    metadata.reflect(connection, only=lambda name, _: name in names)
    return [table for table in metadata.sorted_tables if table.name in names]


def _check_empty(connection: sa.Connection, table_names: set[str]) -> None:
    for table in _reflect_tables(connection, table_names):
        if connection.scalar(sa.select(sa.exists().select_from(table))):
            raise InvalidInput(
                f"The database {connection.engine.url.database} already has rows in {table.name}. A restore never "
                "overwrites: pass a new, empty database as --database-url, and keep gateways off it until then."
            )


def _copy_tables(source: sa.Connection, target: sa.Connection, table_names: set[str]) -> dict[str, int]:
    source_tables = {table.name: table for table in _reflect_tables(source, table_names)}
    row_counts = {}
    for table in _reflect_tables(target, table_names):
        has_images = any(isinstance(column.type, sa.LargeBinary) for column in table.columns)
        query = source_tables[table.name].select().order_by(*source_tables[table.name].primary_key)
        options = {"yield_per": _BATCH_ROWS_WITH_IMAGES if has_images else _BATCH_ROWS}
        row_counts[table.name] = 0
        for rows in source.execute(query, execution_options=options).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])
            row_counts[table.name] += len(rows)
        _copy_id_sequence(source, target, table)
    return row_counts


def _copy_id_sequence(source: sa.Connection, target: sa.Connection, table: sa.Table) -> None:
    """New rows must continue after every id ever used, including those of pruned events."""
    if (column := table.autoincrement_column) is None:
        return
    names = {"table": table.name, "column": column.name}
    if source.dialect.name == "sqlite":
        last_issued = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :table")
    else:
        last_issued = sa.text(
            "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column)::regclass)"
        )
    last_id = max(source.scalar(last_issued, names) or 0, target.scalar(sa.select(sa.func.max(column))) or 0)
    if not last_id:
        return
    if target.dialect.name == "sqlite":
        statements = [
            "DELETE FROM sqlite_sequence WHERE name = :table",
            "INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :last_id)",
        ]
    else:
        statements = ["SELECT setval(pg_get_serial_sequence(:table, :column), :last_id)"]
    for statement in statements:
        target.execute(sa.text(statement), {**names, "last_id": last_id})
