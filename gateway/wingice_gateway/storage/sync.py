"""One synchronisation of a gateway with the database: it writes its changes and reads those of others."""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from wingice_gateway.cameras.replication import reconcile_transitions
from wingice_gateway.cameras.state import CameraState, list_transitions
from wingice_gateway.storage import outbox
from wingice_gateway.storage.cameras import CameraRow, read_cameras, write_camera
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Alerts, Entry, PendingEvent, Sample, to_datetime
from wingice_gateway.storage.events import insert_entry, read_open_alerts
from wingice_gateway.storage.frame import Frame
from wingice_gateway.storage.tables import cameras, events, evidence, pictures, samples

_SELECT_VERSIONS = sa.select(cameras.c.name, cameras.c.version, cameras.c.watched_until_s)


class CameraUpdate(NamedTuple):
    row: CameraRow  # with the version that this gateway last read, or ""
    events: Sequence[PendingEvent] = ()
    samples: Sequence[Sample] = ()
    frame: Frame | None = None  # whose preview other gateways need


class SyncRequest(NamedTuple):
    updates: Sequence[CameraUpdate]
    versions: Mapping[str, str] = {}  # of every camera that this gateway holds
    alerts: Alerts = Alerts()
    targets: Sequence[outbox.Target] = ()
    lost_event_count: int = 0
    clock_offset_s: float = 0  # the gateway's clock less the wall clock


class SyncResult(NamedTuple):
    rows: list[CameraRow]  # those that were written or have changed
    missing_names: list[str]
    watched_names: set[str]
    alerts: Alerts


def synchronise(database: Database, request: SyncRequest) -> SyncResult:
    """An event, its evidence, its deliveries and the resulting state are stored together or not at all."""
    rows = _write_updates(database, request) if request.updates or request.lost_event_count else {}
    versions = {**request.versions, **{name: row.version for name, row in rows.items()}}
    with database.reading() as connection:
        stored = connection.execute(_SELECT_VERSIONS).all()
        rows |= read_cameras(
            connection, [name for name, version, _ in stored if version != versions.get(name)]
        )
        alerts = read_open_alerts(connection, request.alerts)
    stored_names, now_s = {name for name, _, _ in stored}, time.time()
    return SyncResult(
        [*rows.values()],
        [name for name in versions if name not in stored_names],
        {name for name, _, watched_until_s in stored if watched_until_s > now_s},
        alerts,
    )


def _write_updates(database: Database, request: SyncRequest) -> dict[str, CameraRow]:
    for update in request.updates:  # before the transaction, so that other writers need not wait
        for frame in filter(None, (update.frame, *(event.frame for event in update.events))):
            frame.render_preview()
    versions = {update.row.name: update.row.version for update in request.updates}
    with database.writing() as connection:
        stored = connection.execute(_SELECT_VERSIONS.where(cameras.c.name.in_(versions))).all()
        changed = read_cameras(connection, [name for name, version, _ in stored if version != versions[name]])
        stored_names = {row.name for row in stored}
        updates = [
            it if it.row.name in stored_names else _insert_camera(connection, it, request)
            for it in request.updates
        ]
        rows = [_write_update(connection, it, changed.get(it.row.name), request) for it in updates]
        if values := [{"camera": u.row.name, **it._asdict()} for u in request.updates for it in u.samples]:
            connection.execute(sa.insert(samples), values)
        if request.lost_event_count:
            note = f"{request.lost_event_count:,} events were lost: the record was unavailable for too long."
            insert_entry(connection, Entry(kind="lost", note=note))
    return {row.name: row for row in rows}


def _insert_camera(connection: sa.Connection, update: CameraUpdate, request: SyncRequest) -> CameraUpdate:
    """The camera is new, or the record has been replaced. In that case an open episode needs its alert again."""
    name, _, settings, state = update.row
    write_camera(connection, name, settings=settings, state=state)
    if state.episode and not any(event.transition.opens_episode for event in update.events):
        opening = list_transitions(CameraState(seen_s=0), state)[0]
        event = PendingEvent(name, opening, to_datetime(opening.at_s - request.clock_offset_s))
        return update._replace(events=[event, *update.events])
    return update


def _write_update(
    connection: sa.Connection, update: CameraUpdate, changed: CameraRow | None, request: SyncRequest
) -> CameraRow:
    """`changed` is the stored row, if this gateway has not seen its version."""
    name, _, settings, state = update.row
    pending = update.events
    if pending:  # an earlier commit may have succeeded although its reply was lost
        query = sa.select(events.c.uid).where(events.c.uid.in_([event.uid for event in pending]))
        stored_uids = set(connection.scalars(query))
        pending = [event for event in pending if event.uid not in stored_uids]
    if changed:
        settings = changed.settings
        state, pending = _reconcile_events(changed, pending, state, request.clock_offset_s)
    for event in pending:
        _insert_event(connection, event, request.targets)
    if update.frame and state.arrived_s == update.row.state.arrived_s and not state.is_removed:
        connection.execute(sa.delete(pictures).where(pictures.c.camera == name))
        connection.execute(sa.insert(pictures), {"camera": name, "jpeg": update.frame.render_preview()})
    if changed and state == changed.state:
        return changed
    return CameraRow(name, write_camera(connection, name, state=state), settings, state)


def _reconcile_events(
    stored: CameraRow, pending: Sequence[PendingEvent], state: CameraState, clock_offset_s: float
) -> tuple[CameraState, list[PendingEvent]]:
    state, accepted = reconcile_transitions(stored.state, [event.transition for event in pending], state)
    return state, [
        PendingEvent(stored.name, transition, to_datetime(transition.at_s - clock_offset_s))
        if index is None
        else dataclasses.replace(pending[index], transition=transition)
        for index, transition in accepted
    ]


def _insert_event(connection: sa.Connection, event: PendingEvent, targets: Sequence[outbox.Target]) -> None:
    evidence_id = None
    if frame := event.frame:
        parts = {
            "frame": frame.image,
            "mask": frame.mask and frame.mask.png,
            "preview": frame.render_preview(),
        }
        evidence_id = connection.scalar(sa.insert(evidence).returning(evidence.c.id), parts)
    outbox.insert_event(connection, event.to_entry(), targets, evidence_id)
