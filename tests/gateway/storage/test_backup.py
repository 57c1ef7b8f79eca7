"""Backup and restore, between SQLite and PostgreSQL."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from tests.gateway.monitoring.harness import create_database
from wingice_gateway.storage import tables
from wingice_gateway.storage.database import Database

VERSION_1 = Path(__file__).with_name("version_1") / "record.sqlite"


@pytest.fixture(params=["sqlite", "postgresql"])
def make_database(request, tmp_path):
    """Return a function that returns the URL of a new, empty database."""
    if request.param == "sqlite":
        return lambda name: f"sqlite:///{tmp_path}/{name}/record.sqlite"
    return lambda name: create_database(request.getfixturevalue("postgres"))


def read_rows(url):
    with contextlib.closing(Database(url)) as database, database.reading() as connection:
        return {
            name: set(connection.execute(table.select())) for name, table in tables.metadata.tables.items()
        }


def insert_event(url, uid):
    with contextlib.closing(Database(url)) as database, database.writing() as connection:
        values = {"uid": uid, "at_s": 0, "kind": "settings", "open": False, "entry": "{}"}
        return connection.execute(tables.events.insert().values(values)).inserted_primary_key[0]


def test_version_1_record_survives_restore_backup_and_restore(wingice, make_database, tmp_path):
    expected = read_rows(f"sqlite:///{shutil.copy(VERSION_1, tmp_path / 'migrated.sqlite')}")
    assert all(expected[name] for name in ("cameras", "events", "evidence"))
    old_backup = Path(shutil.copy(VERSION_1, tmp_path / "old.sqlite"))
    first, second = make_database("first"), make_database("second")

    wingice("record", "restore", old_backup, f"--database-url={first}")
    pruned_id = insert_event(first, "pruned")
    with contextlib.closing(Database(first)) as database, database.writing() as connection:
        connection.execute(tables.events.delete().where(tables.events.c.id == pruned_id))
        connection.execute(
            tables.sessions.insert().values(token_sha256="t", key_sha256="k", expires_at_s=1e12)
        )
    summary = wingice("record", "backup", tmp_path / "new.sqlite", f"--database-url={first}")
    wingice("record", "restore", tmp_path / "new.sqlite", f"--database-url={second}")

    assert read_rows(second) == expected  # which has no session
    assert f"{len(expected['events'])} events" in summary
    assert insert_event(second, "next") == pruned_id + 1
    assert old_backup.read_bytes() == VERSION_1.read_bytes()
    assert (tmp_path / "new.sqlite").stat().st_mode & 0o077 == 0


def test_backup_neither_migrates_the_source_nor_sees_an_open_transaction(wingice, tmp_path):
    source = shutil.copy(VERSION_1, tmp_path / "source.sqlite")
    with contextlib.closing(sqlite3.connect(source)) as writer:
        (event_count,) = writer.execute("SELECT count(*) FROM events").fetchone()
        writer.execute("DELETE FROM events")
        summary = wingice(
            "record", "backup", tmp_path / "backup.sqlite", f"--database-url=sqlite:///{source}"
        )
        assert f" {event_count} events" in summary
        assert writer.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]


def test_restore_refuses_a_database_with_rows(wingice, make_database, tmp_path):
    url = make_database("occupied")
    insert_event(url, "existing")
    before, backup = read_rows(url), shutil.copy(VERSION_1, tmp_path / "backup.sqlite")
    assert "never overwrites" in wingice("record", "restore", backup, f"--database-url={url}", status=2)
    assert read_rows(url) == before


def test_commands_name_a_bad_file_and_write_nothing(wingice, tmp_path):
    flag, notes = f"--database-url=sqlite:///{tmp_path}/record.sqlite", tmp_path / "notes.txt"
    notes.write_text("not a database" * 100)
    assert "does not exist" in wingice("record", "backup", tmp_path / "backup.sqlite", flag, status=2)
    assert "already exists" in wingice("record", "backup", notes, flag, status=2)
    assert "not a database" in wingice("record", "restore", notes, flag, status=1)
    assert list(tmp_path.iterdir()) == [notes]
