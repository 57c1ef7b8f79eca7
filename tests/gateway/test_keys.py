"""The key file, and revocation while a gateway runs."""

import json
import queue
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from wingice import Client
from wingice.errors import SetupError, Unauthenticated
from wingice_gateway.access import AccessControl
from wingice_gateway.keys import add_key, hash_secret, revoke_keys

VERSION_1 = Path(__file__).with_name("version_1")  # written by wingice 0.2.0


def test_version_1_key_file_keeps_every_holder_after_a_key_is_added(tmp_path):
    path = Path(shutil.copy(VERSION_1 / "keys.yaml", tmp_path))
    holders, access = json.loads((VERSION_1 / "holders.json").read_text()), AccessControl(path)
    for _ in range(2):
        assert [access.authenticate(each["test_key"])[:2] for each in holders] == [
            ("night-shift", "operator"),
            ("Stand Ö 7", "camera"),
            ("prometheus", "viewer"),
        ]
        add_key(path, "new", "viewer")


def test_revoked_key_is_refused_without_restart_in_requests_sessions_and_open_streams(keyed, iced):
    key, frames = add_key(keyed.key_file, "temporary", "operator"), queue.SimpleQueue()
    with httpx.Client(base_url=keyed.rest) as browser, Client(keyed.grpc, api_key=key) as client:
        assert browser.post("/v1/session", headers={"x-api-key": key}).status_code == 200
        stream = client.segment_stream(iter(frames.get, None))
        frames.put(iced)
        assert next(stream).verdict == "ice_detected"

        revoke_keys(keyed.key_file, "temporary")

        assert browser.get("/v1/cameras").status_code == 401
        assert browser.get("/v1/cameras", headers={"x-api-key": key}).status_code == 401
        assert browser.get("/v1/cameras", headers=keyed.headers["viewer"]).status_code == 200
        frames.put(iced)
        with pytest.raises(Unauthenticated, match="revoked"):
            next(stream)
    frames.put(None)


@pytest.mark.parametrize("replacement", ["", "# {}"], ids=["deleted", "commented"])
def test_invalid_edit_revokes_the_removed_key_and_keeps_the_others(tmp_path, replacement):
    path = tmp_path / "keys.yaml"
    kept, removed = (add_key(path, name, "viewer") for name in ("kept", "removed"))
    access, line = AccessControl(path), f"sha256: {hash_secret(removed)}"
    path.write_text(path.read_text().replace(line, replacement.format(line)))
    assert access.authenticate(kept).name == "kept"
    assert not access.is_key_file_valid()
    with pytest.raises(Unauthenticated):
        access.authenticate(removed)


def test_key_file_with_no_entries_admits_nobody(tmp_path):
    key = add_key(tmp_path / "keys.yaml", "only", "operator")
    access = AccessControl(tmp_path / "keys.yaml")
    (tmp_path / "keys.yaml").write_text("keys:\n")
    with pytest.raises(Unauthenticated):
        access.authenticate(key)
    assert access.is_key_file_valid()


def test_add_key_loses_no_key_when_called_concurrently(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        keys = list(pool.map(lambda index: add_key(tmp_path / "keys.yaml", str(index), "camera"), range(8)))
    access = AccessControl(tmp_path / "keys.yaml")
    assert [access.authenticate(key).name for key in keys] == list("01234567")


def test_key_command_creates_and_revokes_a_key(wingice, tmp_path):
    flag = f"--keys={tmp_path / 'keys.yaml'}"
    key = wingice("key", "crew", "--role=viewer", flag).split()[0]
    access = AccessControl(tmp_path / "keys.yaml")
    assert access.authenticate(key).role == "viewer"
    assert "no key named 'Crew'" in wingice("key", "Crew", "--revoke", flag, status=2)
    wingice("key", "crew", "--revoke", flag)
    with pytest.raises(Unauthenticated):
        access.authenticate(key)


def test_key_file_error_does_not_quote_a_pasted_key(tmp_path):
    (tmp_path / "keys.yaml").write_text("keys:\n- {name: a, role: viewer, sha256: wi_secret}\n")
    with pytest.raises(SetupError) as error:
        AccessControl(tmp_path / "keys.yaml")
    assert "wi_secret" not in str(error.value)
