"""The transactions of ground operations, on SQLite and on PostgreSQL."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests import weather
from tests.servers import run_wingice
from wingice.holdover.tables import HoldoverTables
from wingice_gateway.ground import inspection_store, treatment_store
from wingice_gateway.ground.inspections import Inspection, Photo
from wingice_gateway.ground.treatments import Treatment
from wingice_gateway.ground.weather import parse_feed
from wingice_gateway.storage.database import Database


@pytest.fixture
def replicas(database_url):
    with (
        contextlib.closing(Database(database_url)) as first,
        contextlib.closing(Database(database_url)) as second,
    ):
        yield first, second


def make_inspection():
    unset = dict.fromkeys(["flight", "stand", "site"])
    return Inspection(
        tail_number="N1", required_surfaces=["left_wing"], started_at=datetime.now(UTC), **unset
    )


def make_photo(sha256):
    unset = dict.fromkeys(["confidence", "coverage", "extent", "model_hash"])
    fields = {"surface": "left_wing", "verdict": "no_ice_seen", "reasons": [], "low_confidence": True}
    return Photo(added_at=datetime.now(UTC), sha256=sha256, **fields, **unset)


def test_replicas_share_weather_and_raise_one_alert_for_one_clock(replicas, tmp_path):
    first, second = replicas
    tables, now, entries = HoldoverTables.load(weather.write_holdover_tables(tmp_path)), datetime.now(UTC), []

    def insert_event(connection, entry):
        entries.append(entry)

    fields = {"stand": "A1", "site": "KMSN", "fluid": "IV", "concentration_pct": 100, "by": "Mechanic"}
    unset = dict.fromkeys(["tail_number", "daylight", "key_name"])
    treatment = Treatment(**fields, **unset, started_at=now, entered_at=now)
    treatment_store.start_treatment(first, treatment, tables, insert_event)
    report = weather.make_report(weather.HEAVY_SNOW)
    treatment_store.store_reports(second, parse_feed(report, now), tables, now)
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda each: treatment_store.raise_alerts(each, {treatment.id}, now, insert_event),
                replicas * 2,
            )
        )

    reports, (stored,) = treatment_store.load_live_state(first)
    assert (reports["KMSN"].metar, stored.expires_at, stored.alerted_at) == (report, now, now)
    assert [entry.kind for entry in entries] == ["treatment", "holdover_expired"]


def test_concurrent_photos_are_all_kept_and_survive_backup(replicas, database_url, tmp_path):
    inspection_id = inspection_store.create_inspection(replicas[0], make_inspection())

    def add_photo(index):
        inspection_store.add_photo(
            replicas[index % 2], inspection_id, make_photo(str(index)), bytes([index]), b""
        )

    with ThreadPoolExecutor() as pool:
        list(pool.map(add_photo, range(6)))
    # A new process, which has imported only what the command imports.
    result = run_wingice("record", "backup", tmp_path / "backup.sqlite", f"--database-url={database_url}")
    assert result.returncode == 0, result.stderr

    with contextlib.closing(Database(f"sqlite:///{tmp_path}/backup.sqlite")) as backup:
        (inspection,) = inspection_store.list_inspections(backup, "n1", None, 10)
        originals = {
            inspection_store.get_photo(backup, inspection_id, photo.number, "original")
            for photo in inspection.photos
        }
    assert originals == {bytes([index]) for index in range(6)}
    assert inspection.uncovered_surfaces == ["left_wing"]  # every photograph has low confidence
