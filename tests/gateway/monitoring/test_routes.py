"""One real gateway's board, alerts and record, through its REST API."""

import base64
import csv
import io
import json
import stat
import zipfile
from datetime import datetime

import numpy as np
import pytest
from standardwebhooks import Webhook

from tests.camera.harness import wait_until
from tests.gateway.monitoring.harness import SECRET, GatewayClient, run_webhook
from tests.servers import run_gateway, run_wingice
from wingice.domain.assessment import ICE, UNLABELLED

LISTED = [
    {"name": "absent", "parked": True},
    {"name": "rig", "rate": 0.01, "conditions": {"setup": "paper", "lwc_g_m3": 5, "mvd_um": 20}},
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("board")
    with (
        run_webhook(directory, LISTED) as receiver,
        run_gateway(directory, "--models=fast", "--cameras=gateway.yaml") as running,
    ):
        running.receiver, running.directory = receiver, directory
        yield running


@pytest.fixture(scope="module")
def client(server):
    return GatewayClient(server)


def test_unlisted_camera_joins_the_board_worst_first(client, iced, ice_free):
    client.send_frames("order 1", ice_free)
    client.send_frames("order 2", iced)
    names = [camera["name"] for camera in client.get_json("/v1/cameras")]
    assert names.index("order 2") < min(names.index("absent"), names.index("order 1"))


def test_icing_episode_is_one_signed_alert_with_its_evidence(client, server, iced, ice_free):
    reply = client.send_frames("icing", ice_free, iced, ice_free, iced, ice_free, iced, parked="true")
    (event,) = [each for each in client.list_events("icing") if each["reading"]["verdict"] == "ice_detected"]
    assert event["open"] and event["reading"]["models"] == reply["models"]
    assert client.http.get(f"/v1/events/{event['id']}/frame").content == iced
    mask_png = base64.b64decode(reply["mask"]["png_base64"])
    assert client.http.get(f"/v1/events/{event['id']}/mask").content == mask_png

    camera = wait_until(lambda: (view := client.get_camera("icing"))["reasons"] == ["no_signal"] and view)
    assert (camera["coverage"], camera["icing_since"]) == (None, event["at"])
    assert datetime.fromisoformat(camera["ice_last_seen_at"]) > datetime.fromisoformat(event["at"])
    wait_until(lambda: server.receiver.list_alerts("icing", "cannot_assess"))
    (request,) = [each for each in server.receiver.accepted if each.headers["webhook-id"] == event["uid"]]
    assert Webhook(SECRET).verify(request.body, request.headers)["data"] == event
    history = client.get_json("/v1/coverage/icing")
    assert history["onsets"] == [{"at": event["at"], "event_id": event["id"]}]
    assert (
        history["steps"][-1]["coverage"]
        == client.get_json("/v1/report/icing")["peak"]["coverage"]
        == reply["coverage"]
    )


def test_each_persons_acknowledgement_is_recorded_once(client, iced):
    client.send_frames("acknowledged", iced)
    alert_id = client.list_events("acknowledged")[0]["id"]
    for name, outcome in [("first", None), ("second", None), ("second", None), ("first", "confirmed")]:
        (alert,) = client.acknowledge_alerts([alert_id], name, outcome=outcome).json()
        assert (alert["open"], alert["acknowledged_by"], alert["outcome"]) == (False, "first", outcome)
    entries = client.list_events("acknowledged", "acknowledged")
    assert [(it["by"], it["outcome"]) for it in entries] == [
        ("first", None),
        ("second", None),
        ("first", "confirmed"),
    ]
    assert {(entry["key"], entry["alert_id"]) for entry in entries} == {("local", alert_id)}
    assert client.http.get(f"/v1/events/{entries[0]['id']}/frame").content == iced
    assert alert_id not in [alert["id"] for alert in client.get_json("/v1/board")["alerts"]["open"]]


@pytest.mark.parametrize(
    "name", [" \u200b", "..", "a\0b", "a\nb", "\u200b\u2060", "\u3164", "\u2800\u00a0", "\ufe0f"]
)
def test_blank_name_can_neither_sign_nor_join_the_board(client, iced, name):
    assert client.acknowledge_alerts([1], name).status_code == 422
    assert client.patch_camera("rig", exposure="start", by=name).status_code == 422
    assert client.post_frame(name, iced).status_code == 422


def test_labels_export_is_a_training_dataset(client, iced, tmp_path):
    dataset = pytest.importorskip("wingice_training.finetuning.dataset")
    assert client.http.get("/v1/labels.zip", params={"camera": "absent"}).status_code == 404
    since, region = client.get_json("/v1/board")["now"], [[0, 0], [0.9, 0], [0.9, 1], [0, 1]]
    for outcome in ("confirmed", "false_alarm"):
        client.send_frames(f"../{outcome}", iced, region=json.dumps(region))
        alert_id = client.list_events(f"../{outcome}")[0]["id"]
        client.acknowledge_alerts([alert_id], "inspector", outcome=outcome).raise_for_status()
    zipfile.ZipFile(
        io.BytesIO(client.http.get("/v1/labels.zip", params={"since": since}).content)
    ).extractall(tmp_path)
    confirmed, false_alarm = dataset.read_dataset(tmp_path).items
    assert confirmed.run != false_alarm.run
    labels = [each.read_labels(each.read_image()) for each in (confirmed, false_alarm)]
    assert [bool(np.any(label == ICE)) for label in labels] == [True, False]
    assert all(
        (label[:, -10:] == UNLABELLED).all() and (label[:, :10] != UNLABELLED).all() for label in labels
    )


def test_frozen_feed_is_not_answered_from_the_cache(client, ice_free):
    def send_until_frozen():
        reply = client.send_frames("stuck", ice_free, captured_at_s=5)
        return reply["verdict"] != "no_ice_seen" and reply

    client.http.post("/v1/ice/segment", files={"image": ice_free})
    reply = wait_until(send_until_frozen)
    assert (reply["reasons"], reply["coverage"], reply["cached"]) == (["frozen_feed"], None, False)
    upload = client.http.post("/v1/ice/segment", files={"image": ice_free}).json()
    assert (upload["verdict"], upload["cached"]) == ("no_ice_seen", True)


def test_patch_validates_conditions_and_records_each_change(client):
    assert client.patch_camera("rig", exposure="start", by="operator").json()["exposure_s"] is not None
    assert client.patch_camera("rig", conditions={"lwc_g_m3": 0}).json()["conditions"]["chord_m"] == 0.5334
    assert "kelvin" in client.patch_camera("rig", conditions={"static_temperature_c": 258}).json()["detail"]
    assert "its clock" in client.patch_camera("rig", conditions={"exposure_s": 5}).json()["detail"]
    camera = client.patch_camera("rig", exposure="reset", conditions=None).json()
    assert (camera["exposure_s"], camera["conditions"]["lwc_g_m3"]) == (None, 5)
    assert [event["by"] for event in client.list_events("rig", "settings")] == ["operator", None, None]


def test_camera_name_is_a_setup(client):
    fields = {"lwc_g_m3": 0.5, "mvd_um": 20, "exposure_min": 6}
    rig, paper = (
        client.http.post("/v1/ice/severity", json=fields | {"setup": it}) for it in ("rig", "paper")
    )
    assert rig.status_code == 200 and rig.json() == paper.json()


@pytest.mark.parametrize("name", ["=1+1", "<script>", "gate/7?a=b#c", "Flügel, 'links' \"2\"", "停机位"])
def test_any_name_stays_text_in_urls_and_in_the_export(client, iced, name):
    client.send_frames(name, iced)
    assert client.patch_camera(name, region=[[0, 0], [1, 0], [1, 1]], by="@operator").json()["name"] == name
    text = client.http.get("/v1/events.csv", params={"camera": name}).content.decode("utf-8-sig")
    change, *others = csv.DictReader(io.StringIO(text))
    assert (change["camera"], change["verdict"]) == ("'=1+1" if name == "=1+1" else name, "ice_detected")
    assert "'@operator" in [row["by"] for row in others]


def test_invalid_image_adds_no_camera(client):
    assert client.post_frame("never", b"not an image").status_code == 422
    assert client.get_camera("never") is None


def test_removed_camera_leaves_the_board_but_not_the_record(client, ice_free):
    client.send_frames("gone", ice_free)
    assert client.http.delete("/v1/cameras/gone").status_code == 204
    assert client.get_camera("gone") is None and client.list_events("gone", "removed")
    assert "gone" in client.get_json("/v1/record/cameras")
    assert client.http.delete("/v1/cameras/absent").status_code == 422


def test_data_directory_is_private_and_the_log_has_no_webhook_token(server):
    directory = server.directory / "wingice"
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (directory, *directory.iterdir())} == {0}
    assert "hunter2" not in server.log.read_text()


def test_demo_shows_simulated_ice_and_leaves_the_real_record_alone(tmp_path):
    env = {"WINGICE_DATABASE_URL": f"sqlite:///{tmp_path}/real.sqlite", "TMPDIR": str(tmp_path)}
    with run_gateway(tmp_path, command="demo", env=env) as demo:
        client = GatewayClient(demo)
        wait_until(
            lambda: (
                {"ice_detected", "no_ice_seen"} <= {it["verdict"] for it in client.get_json("/v1/cameras")}
            )
        )
        assert all(
            it["simulated"] for it in (*client.get_json("/v1/cameras"), *client.get_json("/v1/events"))
        )
    assert demo.process.returncode == 0 and not list(tmp_path.rglob("*.sqlite"))


def test_unusable_database_url_is_rejected_without_its_password():
    result = run_wingice("serve", "--port=0", "--grpc-port=0", "--database-url=mysql://a:hunter2@127.0.0.1/b")
    assert result.returncode == 2 and "postgresql://" in result.stderr and "hunter2" not in result.stderr
