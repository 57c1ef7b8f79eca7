import re
from pathlib import Path

import pytest

from wingice.camera.config import expand_variables, read_cameras
from wingice.errors import SetupError


def read_text_as_cameras(directory, text):
    (directory / "cameras.yaml").write_text(text, encoding="utf-8")
    return read_cameras(directory / "cameras.yaml")


def read_documented_file(directory, page_name):
    page = (Path(__file__).parents[2] / "docs" / page_name).read_text(encoding="utf-8")
    return read_text_as_cameras(directory, re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])


def test_documented_cameras_inherit_the_defaults(tmp_path):
    stand, *_, rig = read_documented_file(tmp_path, "cameras.md").cameras
    assert stand.get_conditions().parked and stand.region
    assert not rig.parked and rig.conditions.chord_m == 0.5334


def test_documented_alert_targets_have_their_filters(tmp_path):
    camera_file = read_documented_file(tmp_path, "alerts.md")
    unfiltered, filtered = camera_file.notifications
    assert (
        len(camera_file.webhooks) == 1
        and unfiltered.cameras is None
        and "no_ice_seen" not in unfiltered.kinds
    )
    assert (filtered.cameras, filtered.kinds) == (["Stand 1", "Stand 2"], ["ice_detected"])


def test_names_that_look_like_numbers_or_booleans_stay_text(tmp_path):
    camera_file = read_text_as_cameras(
        tmp_path, "\ufeffcameras:\r\n- name: 012\r\n- name: NO\r\n- {name: 1.10, parked: Yes, rate: 2}\r\n"
    )
    assert [camera.name for camera in camera_file.cameras] == ["012", "NO", "1.10"]
    assert (camera_file.cameras[2].parked, camera_file.cameras[2].rate) == (True, 2)


@pytest.mark.parametrize(
    ("cameras", "message"),
    [
        ("[{name: a}, {name: a}]", "Two cameras are named 'a'"),
        (
            "[{name: a, sorce: 'rtsp://u:hunter2@h'}]",
            "camera 'a': Unknown field 'sorce'. Did you mean source",
        ),
        ("[{name: a, rate: 'rtsp://u:hunter2@h'}]", "rate is"),
        ("['rtsp://u:hunter2@h']", "camera 1 needs fields"),
        ("[{name: a, source: 'rtsp://u:hunter2@h]", "line 1"),
        ("[{name: a, rate: 1, rate: 2}]", "'rate' is given twice"),
        ("[{name: a, key: [hunter2]}]", "key must be text"),
        ("[]\nwebhooks: [{url: x, secret: {hunter2}}]", "webhook 1 needs"),
        ("[]\nwebhooks: {url: x, secret: hunter2}", "webhooks is a list"),
        ("[]\nnotifications: ['ntfy://hunter2']", "notification 1 needs"),
        ("[]\nnotifications: [{url: 'ntfy://hunter2', kinds: [ice]}]", "ice_detected"),
        ("[]\nnotifications: [{url: 'ntfy://hunter2', camera: [a]}]", "Did you mean cameras"),
        ("[{name: a, site: Boston}]", "site"),
        ("[{name: a, lwc_g_m3: 1}]", "belongs under `conditions:`"),
        ("[{name: a, conditions: {lwc_g_m3: 1}}]", "lack mvd_um"),
        ("[{name: a, conditions: {setup: paper, cloud: stratiform}, parked: true}]", "not both"),
        ("[{name: a, region: [[0, 0], [900, 0], [0, 500]]}]", "Divide pixels"),
    ],
)
def test_invalid_file_is_rejected_without_quoting_a_secret(tmp_path, cameras, message):
    with pytest.raises(SetupError, match=message) as error:
        read_text_as_cameras(tmp_path, f"cameras: {cameras}")
    assert "hunter2" not in str(error.value)


def test_expand_variables_reads_the_environment(monkeypatch):
    monkeypatch.setenv("STAND_PASSWORD", "a$b")
    assert expand_variables("rtsp://u:${STAND_PASSWORD}@h/$1") == "rtsp://u:a$b@h/$1"
    with pytest.raises(SetupError, match="NEVER_SET"):
        expand_variables("${NEVER_SET}")
