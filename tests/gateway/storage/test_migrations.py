"""version_1/ holds what wingice 0.2.0 stored for three cameras with generated frames, and its REST replies."""

import hashlib
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.camera.harness import wait_until
from tests.gateway.monitoring.harness import GatewayClient, run_webhook
from tests.servers import run_gateway
from wingice.errors import SetupError
from wingice_gateway.storage import ground_tables, tables
from wingice_gateway.storage.database import Database

VERSION_1 = Path(__file__).with_name("version_1")


def is_subset(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return all(name in new and is_subset(value, new[name]) for name, value in old.items())
    return old == new


def test_migrations_build_the_current_schema(database):
    with database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == tables.REVISION
        assert compare_metadata(context, ground_tables.metadata) == []


def test_record_from_a_newer_version_is_rejected(database, database_url):
    with database.writing() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with closing(Database(database_url)) as reopened, pytest.raises(SetupError, match="newer wingice"):
        reopened.open()


def test_version_1_record_and_waiting_event_open_whole(tmp_path):
    expected = json.loads((VERSION_1 / "replies.json").read_bytes())
    record_path = tmp_path / "wingice" / "record.sqlite"
    spool = record_path.with_name(f"waiting-{hashlib.sha256(bytes(record_path)).hexdigest()[:16]}")
    spool.mkdir(parents=True)
    shutil.copyfile(VERSION_1 / "record.sqlite", record_path)
    shutil.copyfile(VERSION_1 / "waiting-event.json", spool / "20270110T061431.583767-0124c75e.json")
    with (
        run_webhook(tmp_path) as receiver,
        run_gateway(tmp_path, "--models=fast", "--cameras=gateway.yaml") as server,
    ):
        client = GatewayClient(server)
        for event in expected["events"]:
            assert is_subset(event, client.get_json(f"/v1/events/{event['id']}"))
        for path, digest in expected["sha256"].items():
            assert hashlib.sha256(client.http.get(f"/v1/events/{path}").content).hexdigest() == digest
        cameras = {camera["name"]: camera for camera in client.get_json("/v1/cameras")}
        for old in expected["cameras"]:
            assert all(
                cameras[old["name"]][name] == old[name] for name in ("region", "conditions", "frame_at")
            )
        assert {name for name, camera in cameras.items() if camera["icing_since"]} == {
            "iced",
            "rig",
            "waiting",
        }
        assert cameras["rig"]["exposure_s"] > 5

        owed_ids = {
            it["id"]
            for it in expected["events"]
            if it["kind"] == "change" and it["reading"]["verdict"] != "no_ice_seen"
        }
        wait_until(lambda: owed_ids <= {alert["id"] for alert in receiver.list_alerts()})
        (alert,) = wait_until(lambda: receiver.list_alerts("waiting", "ice_detected"))
        assert alert["uid"] == "0124c75eff0b48c4ab3ed19c008ecca4" and alert["has_frame"]
        wait_until(lambda: not list(spool.iterdir()))
