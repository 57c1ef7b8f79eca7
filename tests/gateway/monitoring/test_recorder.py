"""Restarts, replicas and failing storage."""

import errno
import itertools
import random
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from wingice.errors import Unavailable
from wingice_gateway.monitoring import backlog, recorder
from wingice_gateway.storage import database, spool
from wingice_gateway.storage.events import get_evidence

pytestmark = pytest.mark.anyio


@pytest.fixture
def blocked_record(tmp_path):
    """A file in place of the record's directory. Unlinking it ends the outage."""
    (tmp_path / "record").touch()
    return tmp_path / "record"


@contextmanager
def lock_record(directory):
    with closing(sqlite3.connect(directory / "record" / "record.sqlite", isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


def raise_unavailable(*_):
    raise Unavailable("The record is unavailable.")


def list_verdicts(gateway):
    return [event.reading.verdict for event in gateway.list_events("change")]


async def test_restart_on_another_host_with_the_record_locked_keeps_the_episode(
    create_gateway, tmp_path, monkeypatch
):
    monkeypatch.setattr(database, "_LOCK_TIMEOUT_S", 0.05)
    async with create_gateway().run() as gateway:
        await gateway.send_frames("II")
    with lock_record(tmp_path):
        async with create_gateway("b").run() as gateway:
            await gateway.send_frames("BBBBB")
            assert (await gateway.get_view()).verdict == "ice_detected"


@pytest.mark.parametrize(("host", "reasons"), [("a", []), ("b", ["record_unavailable"])])
async def test_restart_with_the_record_down_does_not_reassure(create_gateway, monkeypatch, host, reasons):
    async with create_gateway().run() as gateway:
        await gateway.send_frames("II")
    monkeypatch.setattr(recorder, "synchronise", raise_unavailable)
    async with create_gateway(host).run() as gateway:
        await gateway.send_frames("BBBBB")
        view = await gateway.get_view()
        assert view.verdict != "no_ice_seen" and view.reasons == reasons
        monkeypatch.undo()
        await gateway.wait_until(
            lambda: gateway.recorder.is_record_read and not gateway.recorder.backlog.events
        )
        assert (await gateway.get_view()).verdict == "ice_detected"
        assert list_verdicts(gateway) == ["ice_detected"]


async def test_other_replicas_camera_expires_while_the_record_is_down(create_gateway, monkeypatch):
    async with create_gateway("a").run() as first, create_gateway("b").run() as second:
        await first.send_frames("B")
        assert (await second.get_view()).verdict == "no_ice_seen"
        monkeypatch.setattr(recorder, "synchronise", raise_unavailable)
        await second.wait_until(lambda: not second.recorder.is_working)
        second.time.elapsed_s += 4
        assert (await second.get_view()).reasons == ["no_signal"] and not second.recorder.backlog.events


async def test_deleted_data_directory_is_restored_with_its_events(create_gateway, tmp_path):
    async with create_gateway().run() as gateway:
        await gateway.send_frames("I", "before")
        (tmp_path / "record").rename(tmp_path / "deleted")
        shutil.rmtree(tmp_path / "deleted")
        await gateway.send_frames("I", "after")
    async with create_gateway("b").run() as gateway:
        assert [event.camera for event in gateway.list_events("change")] == ["before", "after"]


async def test_open_episode_raises_its_alert_in_a_new_record(create_gateway, tmp_path):
    async with create_gateway().run() as gateway:
        await gateway.send_frames("I")
    shutil.rmtree(tmp_path / "record")
    async with create_gateway().run() as gateway:
        await gateway.wait_until(lambda: gateway.recorder.alerts.open_count == 1)


async def test_deleted_spool_is_written_again(create_gateway, blocked_record, tmp_path):
    async with create_gateway().run() as gateway:
        await gateway.send_frames("I")
        (tmp_path / "a").rename(tmp_path / "deleted")
    blocked_record.unlink()
    async with create_gateway().run() as gateway:
        await gateway.wait_until(lambda: list_verdicts(gateway) == ["ice_detected"])


@pytest.fixture
def limit_file_size(monkeypatch):
    """Simulate a disk on which only files up to the given size fit."""
    write_file = spool._write_private_file

    def set_limit(max_bytes):
        def write_if_it_fits(path, data):
            if len(data) > max_bytes:
                raise OSError(errno.ENOSPC, "No space left on device")
            write_file(path, data)

        monkeypatch.setattr(spool, "_write_private_file", write_if_it_fits)

    return set_limit


@pytest.mark.parametrize(("free_bytes", "has_frame"), [(2**30, True), (4096, False)])
async def test_full_disk_is_reported_and_retried_at_shutdown(
    create_gateway, blocked_record, limit_file_size, free_bytes, has_frame
):
    limit_file_size(0)
    async with create_gateway().run() as gateway:
        await gateway.send_frames("I")
        assert gateway.subsystem.get_status().unsaved_events == 1
        limit_file_size(free_bytes)
    blocked_record.unlink()
    async with create_gateway().run() as gateway:
        (event,) = await gateway.wait_until(gateway.list_events)
    assert (event.open, event.has_frame, event.note is None) == (True, has_frame, has_frame)


async def test_shutdown_fails_and_logs_an_event_that_fits_nowhere(
    create_gateway, blocked_record, limit_file_size, caplog
):
    limit_file_size(0)
    with pytest.raises(Unavailable, match="1 events are lost"):
        async with create_gateway().run() as gateway:
            await gateway.send_frames("I")
    assert caplog.records[-1].fields["event"]["reading"]["verdict"] == "ice_detected"


async def test_backlog_overflow_keeps_ice_alerts_and_records_the_loss(
    create_gateway, blocked_record, monkeypatch, tmp_path
):
    monkeypatch.setattr(backlog, "MAX_EVENT_COUNT", 2)
    monkeypatch.setattr(backlog, "MAX_FRAME_BYTES", 6000)
    async with create_gateway().run() as gateway:
        for name, letter in enumerate("DDDDI"):
            await gateway.send_frames(letter, str(name))
        assert (gateway.subsystem.get_status().working, gateway.subsystem.get_status().waiting_events) == (
            False,
            3,
        )
        blocked_record.unlink()
        (loss,) = await gateway.wait_until(lambda: gateway.list_events("lost"))
        changes = sorted(gateway.list_events("change"), key=lambda event: event.camera)
        assert get_evidence(gateway.database, changes[0].id, "frame").startswith(b"\x89PNG")
    assert [(it.camera, it.has_frame, bool(it.note)) for it in changes] == [
        ("0", True, False),
        ("1", False, True),
        ("4", False, True),
    ]
    assert loss.note.startswith("2 events were lost") and not list(tmp_path.glob("a/wingice/*/*"))


def create_unstarted_gateway(create_gateway, host):
    """Return a gateway that syncs only when the test calls `sync_once`, and spools every event at once."""
    gateway = create_gateway(host)

    async def skip_wait():
        pass

    gateway.recorder.wait_for_sync = skip_wait
    return gateway


async def test_replicas_that_see_one_change_separately_record_it_once(create_gateway):
    gateways = [create_unstarted_gateway(create_gateway, host) for host in "ab"]
    for script in ("B", "II"):
        for gateway in gateways:
            await gateway.send_frames(script)
        for gateway in gateways * 3:
            await gateway.recorder.sync_once()
        assert gateways[0].recorder.cameras["stand"].state == gateways[1].recorder.cameras["stand"].state
    assert list_verdicts(gateways[0]) == ["no_ice_seen", "ice_detected"]


@pytest.mark.parametrize("seed", range(6))
async def test_random_replicas_restarts_and_clock_steps_keep_one_alert_for_each_episode(
    create_gateway, simulated_time, seed
):
    generator = random.Random(seed)
    gateways = {host: create_unstarted_gateway(create_gateway, host) for host in "ab"}
    confirmed_ice_s = None
    for _ in range(30):
        host = generator.choice("ab")
        match generator.choice(["frames"] * 4 + ["gap", "restart", "clock_step", "sync", "sync"]):
            case "frames":
                script = generator.choice(["II", "IBI", "DDD", "B", "BBBDB", "B" * 20, "B" * 36])
                simulated_time.elapsed_s += 1
                await gateways[host].send_frames(script)
                if script.count("I") == 2:
                    confirmed_ice_s = simulated_time.elapsed_s
                    assert (await gateways[host].get_view()).verdict == "ice_detected"
            case "gap":
                simulated_time.elapsed_s += generator.choice([2, 5, 100])
            case "restart":
                gateways[host].database.close()
                gateways[host] = create_unstarted_gateway(create_gateway, host)
            case "clock_step":
                simulated_time.wall_offset_s += generator.choice([-3600, -20, 20, 3600])
                for gateway in gateways.values():
                    await gateway.recorder._save_locally()
            case "sync":
                for gateway in generator.sample([*gateways.values()], 2) * 3:
                    await gateway.recorder.sync_once()
                if confirmed_ice_s and simulated_time.elapsed_s - confirmed_ice_s < 30:
                    for gateway in gateways.values():
                        view = await gateway.get_view()
                        assert view.icing_since and view.verdict != "no_ice_seen"
    for gateway in [*gateways.values()] * 3:
        await gateway.recorder.sync_once()
    events = sorted(gateway.list_events("change"), key=lambda event: event.id)
    verdicts = [event.reading.verdict for event in events if event.reading.verdict != "cannot_assess"]
    assert ("ice_detected", "ice_detected") not in itertools.pairwise(verdicts)
    assert ("ice_detected" in verdicts) == bool(confirmed_ice_s)
    for gateway in gateways.values():
        gateway.database.close()
