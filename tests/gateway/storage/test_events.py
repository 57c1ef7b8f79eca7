"""Events, history, the outbox and retention, on each kind of database."""

import time

from wingice_gateway.cameras.machine import apply_frame
from wingice_gateway.cameras.reading import NO_SIGNAL, Reading
from wingice_gateway.cameras.settings import OperatorSettings
from wingice_gateway.cameras.state import CameraState
from wingice_gateway.storage import events, history, outbox, retention
from wingice_gateway.storage.cameras import CameraRow
from wingice_gateway.storage.entries import Entry, PendingEvent, Sample, to_datetime
from wingice_gateway.storage.frame import Frame
from wingice_gateway.storage.sync import CameraUpdate, SyncRequest, synchronise

DAY_S = 86_400
ICE = Reading(verdict="ice_detected", coverage=0.1, extent="partial")
NO_ICE = Reading(verdict="no_ice_seen", coverage=0)


def store_first_frame(database, name, reading, at_s, targets=(), samples=()):
    state, (transition,) = apply_frame(CameraState(seen_s=at_s), reading, at_s)
    event = PendingEvent(name, transition, to_datetime(at_s), Frame(b"frame"))
    request = SyncRequest(
        [CameraUpdate(CameraRow(name, "", OperatorSettings(), state), [event], samples)], targets=targets
    )
    synchronise(database, request)
    return request


def insert_entries(database, *rows, camera="a"):
    """Each row is the time, the kind and the reading. Returns the ids."""
    with database.writing() as connection:
        return [
            events.insert_entry(
                connection, Entry(at=to_datetime(at_s), kind=kind, camera=camera, reading=reading)
            )
            for at_s, kind, reading in rows
        ]


def list_all_events(database):
    return events.list_events(database, events.EventFilter(), 1000, oldest_first=True)


def test_repeated_sync_records_its_events_once(database):
    synchronise(database, store_first_frame(database, "a", ICE, time.time()))
    assert len(list_all_events(database)) == 1


def test_pages_neither_skip_nor_repeat_events_with_equal_times(database):
    ids = insert_entries(database, *[(at_s, "settings", None) for at_s in (9, 5, 5, 5, 1)])
    listed_ids = []
    while page := events.list_events(database, events.EventFilter("a", since_s=2), 2, *listed_ids[-1:]):
        listed_ids += [event.id for event in page]
    assert listed_ids == [ids[0], ids[3], ids[2], ids[1]]


def test_camera_names_are_distinct_and_skip_events_without_a_camera(database):
    assert events.list_camera_names(database) == []
    for camera in ("b", None, "a", "b"):
        insert_entries(database, (1, "removed", None), camera=camera)
    assert events.list_camera_names(database) == ["a", "b"]


def test_coverage_keeps_each_steps_peak_and_leaves_gaps(database):
    samples = [Sample(3601, 0.1), Sample(3607.5, 0.3), Sample(3610, None), Sample(3655, 0)]
    store_first_frame(database, "a", ICE, 3600, samples=samples)
    coverage = history.read_coverage(database, "a", 3600, 7200)
    assert [(it.at.timestamp(), it.coverage) for it in coverage.steps] == [
        (3600, 0.3),
        (3610, None),
        (3650, 0),
    ]
    assert (coverage.peak.at.timestamp(), coverage.peak.event_id) == (3607.5, None)


def test_report_gives_the_peaks_own_time_and_counts_episodes(database):
    worse = ICE.model_copy(update={"coverage": 0.4})
    ids = insert_entries(
        database,
        (10, "change", NO_ICE),
        (2000, "change", ICE),
        (2057.25, "worsened", worse),
        (3000, "change", NO_SIGNAL),
        (3500, "ice_resumed", ICE),
        (4000, "removed", None),
    )
    report = history.build_report(database, "a", 1000, 30 * DAY_S)
    assert (report.peak.coverage, report.peak.at.timestamp(), report.peak.event_id) == (0.4, 2057.25, ids[2])
    assert report.seconds == {"no_ice_seen": 1000, "ice_detected": 1500, "cannot_assess": 500}
    assert report.counts == {"no_ice_seen": 1, "ice_detected": 1, "cannot_assess": 1}
    assert [onset.event_id for onset in history.read_coverage(database, "a", 1000, 5000).onsets] == [ids[1]]


def test_report_counts_a_blind_period_and_open_alerts_from_before_its_range(database):
    insert_entries(database, (10, "change", ICE), (20, "change", NO_SIGNAL), (9000, "change", NO_SIGNAL))
    report = history.build_report(database, "a", 1000, 2000)
    assert (report.counts["cannot_assess"], report.seconds["cannot_assess"], report.open_alert_count) == (
        1,
        1000,
        2,
    )
    assert (report.verdict_at_start.since.timestamp(), report.peak) == (20, None)


def test_leased_delivery_is_due_again_only_after_its_lease(database):
    target, now_s = outbox.Target("hook"), time.time()
    store_first_frame(database, "a", ICE, now_s, [target])
    leased = [
        outbox.update_deliveries(database, target, outbox.DeliveryUpdate(), {True: 1}, now_s + delay_s)[0]
        for delay_s in (0, outbox.LEASE_S - 1, outbox.LEASE_S + 1)
    ]
    assert list(map(len, leased)) == [1, 0, 1]


def test_orphaned_delivery_expires_with_an_event_that_says_so(database):
    for name, age_days in (("old", 8), ("recent", 6)):
        store_first_frame(database, name, ICE, time.time() - age_days * DAY_S, [outbox.Target("hook")])
    assert outbox.reassign_orphans(database, [outbox.Target("apprise:chat")]) == 1
    assert list_all_events(database)[-1].note.startswith("1 alerts were never delivered")


def test_retention_keeps_open_and_undelivered_alerts_and_records_each_deletion(database):
    now_s = time.time()
    old_s = now_s - 40 * DAY_S
    store_first_frame(database, "old", NO_ICE, old_s, samples=[Sample(old_s, 0), Sample(now_s, 0)])
    store_first_frame(database, "recent", NO_ICE, now_s - 20 * DAY_S)
    for name, targets in (("open", []), ("undelivered", [outbox.Target("hook")]), ("acknowledged", [])):
        store_first_frame(database, name, ICE, old_s, targets)
    ids = [event.id for event in list_all_events(database) if event.camera in {"undelivered", "acknowledged"}]
    events.acknowledge_alerts(database, ids, "operator", "key")

    assert retention.prune_batch(database, 30, now_s) and not retention.prune_batch(database, 30, now_s)
    *kept, pruned = list_all_events(database)
    assert {event.camera for event in kept} == {"recent", "open", "undelivered", "acknowledged"}
    assert pruned.note.startswith("Deleted 1 events, 1 frames and 1 points")

    assert retention.prune_batch(database, 30, now_s + 31 * DAY_S)
    kept = [event for event in list_all_events(database) if event.camera]
    assert {event.camera for event in kept} == {"open", "undelivered"}
    assert {events.get_evidence(database, event.id, "frame") for event in kept} == {b"frame"}
