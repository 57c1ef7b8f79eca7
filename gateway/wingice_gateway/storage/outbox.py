"""Deliveries of alerts. Each is queued in its event's transaction and deleted once its target accepts it."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from wingice.camera.config import AlertKind
from wingice_gateway.storage.database import Database
from wingice_gateway.storage.entries import Entry, Event
from wingice_gateway.storage.events import insert_entry, parse_event
from wingice_gateway.storage.tables import deliveries, events

LEASE_S = 10  # after which another gateway takes over from one that died while sending
NOTIFICATION_PREFIX = "apprise:"
ORPHAN_RETENTION_DAYS = 7


class Target(NamedTuple):
    """A webhook or a notification service. `id` is a hash of its URL, which may contain a token."""

    id: str
    cameras: Collection[str] | None = None  # None selects all
    kinds: Collection[AlertKind] | None = None

    @property
    def channel(self) -> Literal["notification", "webhook"]:
        return "notification" if self.id.startswith(NOTIFICATION_PREFIX) else "webhook"

    def accepts_entry(self, entry: Entry) -> bool:
        return (
            entry.alert_kind is not None
            and (self.cameras is None or entry.camera in self.cameras)
            and (self.kinds is None or entry.alert_kind in self.kinds)
        )


class Delivery(NamedTuple):
    event: Event
    attempt_count: int


class DeliveryUpdate(NamedTuple):
    """The results since a dispatcher's last update, by event id."""

    delivered: Collection[int] = ()
    failed: Mapping[int, float] = {}  # when each is due again
    leased: Mapping[int, float] = {}  # when each lease ends


def insert_event(
    connection: sa.Connection, entry: Entry, targets: Sequence[Target], evidence_id: int | None = None
) -> int:
    event_id = insert_entry(connection, entry, evidence_id)
    _queue_deliveries(
        connection, event_id, entry, [each for each in targets if each.accepts_entry(entry)], targets
    )
    return event_id


def _queue_deliveries(
    connection: sa.Connection,
    event_id: int,
    entry: Entry,
    recipients: Sequence[Target],
    targets: Sequence[Target],
) -> None:
    if recipients:
        values: dict[str, object] = {
            "event_id": event_id,
            "attempts": 0,
            "due_s": 0,
            "urgent": entry.is_urgent,
        }
        values["known_targets"] = " ".join(target.id for target in targets)
        connection.execute(sa.insert(deliveries), [values | {"target": each.id} for each in recipients])


def update_deliveries(
    database: Database, target: Target, update: DeliveryUpdate, limits: Mapping[bool, int], now_s: float
) -> tuple[list[Delivery], int]:
    """Store `update`, and lease the due deliveries: at most `limits[True]` urgent and `limits[False]` others.

    Returns those, and the number of the target's deliveries that have failed at least once.
    """
    is_own = deliveries.c.target == target.id
    queries = [
        sa.select(events, deliveries.c.attempts)
        .join(deliveries)
        .where(is_own, deliveries.c.urgent == is_urgent, deliveries.c.due_s <= now_s)
        .order_by(deliveries.c.due_s, deliveries.c.event_id)
        .limit(limit)
        for is_urgent, limit in limits.items()
        if limit
    ]
    count_failing = sa.select(sa.func.count()).where(is_own, deliveries.c.attempts > 0)
    if not any(update):
        with database.reading() as connection:
            if not any(connection.execute(query).first() for query in queries):
                return [], connection.execute(count_failing).scalar_one()

    def set_due(event_id: int, due_s: float, failure_count: int = 0) -> None:
        statement = sa.update(deliveries).where(is_own, deliveries.c.event_id == event_id)
        connection.execute(statement.values(due_s=due_s, attempts=deliveries.c.attempts + failure_count))

    with database.writing() as connection:
        if update.delivered:
            connection.execute(
                sa.delete(deliveries).where(is_own, deliveries.c.event_id.in_(update.delivered))
            )
        for event_id, due_s in update.failed.items():
            set_due(event_id, due_s, failure_count=1)
        for event_id, due_s in update.leased.items():
            set_due(event_id, due_s)
        rows = [row for query in queries for row in connection.execute(query)]
        for row in rows:
            set_due(row.id, now_s + LEASE_S)
        failing_count = connection.execute(count_failing).scalar_one()
    return [Delivery(parse_event(row), row.attempts) for row in rows], failing_count


def reassign_orphans(database: Database, targets: Sequence[Target], idle_since_s: float | None = None) -> int:
    """Move what is owed to a target that is no longer configured to the targets that have replaced it.

    With `idle_since_s`, skip deliveries that another gateway may still be serving. Returns the number that
    no target has taken. After ORPHAN_RETENTION_DAYS those are deleted, and the record says so.
    """
    is_orphan = deliveries.c.target.not_in([target.id for target in targets])
    query = (
        sa.select(events, deliveries.c.target, deliveries.c.known_targets).join(deliveries).where(is_orphan)
    )
    if idle_since_s is not None:
        query = query.where(deliveries.c.due_s < idle_since_s, events.c.at_s < idle_since_s)
    with database.reading() as connection:
        orphans = connection.execute(query).all()
    expired_before_s = time.time() - ORPHAN_RETENTION_DAYS * 86_400
    moves = []
    for row in orphans:
        event, channel = parse_event(row), Target(row.target).channel
        new_targets = (each for each in targets if each.id not in row.known_targets.split())
        recipients = [each for each in new_targets if each.channel == channel and each.accepts_entry(event)]
        if recipients or row.at_s < expired_before_s:
            moves.append((event, row.target, recipients))
    if moves:
        with database.writing() as connection:
            expired_count = sum(_move_delivery(connection, *move, targets) for move in moves)
            if expired_count:
                note = f"{expired_count:,} alerts were never delivered: their target is no longer configured."
                insert_entry(connection, Entry(kind="lost", note=note))
    return len(orphans) - len(moves)


def _move_delivery(
    connection: sa.Connection,
    event: Event,
    old_id: str,
    recipients: Sequence[Target],
    targets: Sequence[Target],
) -> bool:
    """Return whether the delivery was deleted without a recipient."""
    is_same_event = deliveries.c.event_id == event.id
    if not connection.execute(
        sa.delete(deliveries).where(is_same_event, deliveries.c.target == old_id)
    ).rowcount:
        return False  # another gateway has moved it
    queued_ids = set(connection.scalars(sa.select(deliveries.c.target).where(is_same_event)))
    _queue_deliveries(
        connection, event.id, event, [it for it in recipients if it.id not in queued_ids], targets
    )
    return not recipients
