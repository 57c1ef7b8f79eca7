"""The current schema. Each change to it needs a migration."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

REVISION = "0003"

metadata = MetaData()
ID_TYPE = BigInteger().with_variant(Integer, "sqlite")

cameras = Table(
    "cameras",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Text, nullable=False),  # changes with every write
    Column("watched_until_s", Double, nullable=False),
    Column("settings", Text, nullable=False),
    Column("state", Text, nullable=False),
)
pictures = Table(
    "pictures",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("jpeg", LargeBinary, nullable=False),
)
samples = Table(
    "samples",
    metadata,
    Column("camera", Text, nullable=False),
    Column("at_s", Double, nullable=False),
    Column("coverage", Double),
    Index("samples_by_camera", "camera", "at_s", "coverage"),
)
evidence = Table(
    "evidence",
    metadata,
    Column("id", ID_TYPE, primary_key=True),
    Column("preview", LargeBinary, nullable=False),
    Column("mask", LargeBinary),
    Column("frame", LargeBinary, nullable=False),
)
events = Table(
    "events",
    metadata,
    Column("id", ID_TYPE, primary_key=True),
    Column("uid", Text, nullable=False, unique=True),
    Column("at_s", Double, nullable=False),
    Column("camera", Text),
    Column("kind", Text, nullable=False),
    Column("verdict", Text),
    Column("open", Boolean, nullable=False),
    Column("acknowledged_by", Text),
    Column("acknowledged_at_s", Double),
    Column("evidence_id", ID_TYPE, ForeignKey("evidence.id")),
    Column("entry", Text, nullable=False),
    Column("outcome", Text),  # of an ice alert: the latest that an acknowledgement gave
    Column("alert_id", ID_TYPE),  # of an acknowledgement
    Index("events_by_kind", "kind", "at_s", "id"),
    Index("events_by_alert", "alert_id"),
    Index("events_by_time", "at_s", "id"),
    Index("events_by_camera", "camera", "at_s", "id"),
    Index("events_open", "open", "verdict", "id"),
    Index("events_by_evidence", "evidence_id"),
    sqlite_autoincrement=True,  # prevents the reuse of an id after pruning
)
deliveries = Table(  # the outbox
    "deliveries",
    metadata,
    Column("event_id", ID_TYPE, ForeignKey("events.id"), primary_key=True),
    Column("target", Text, primary_key=True),
    Column("attempts", Integer, nullable=False),
    Column("due_s", Double, nullable=False),
    Column("urgent", Boolean, nullable=False, server_default=false()),
    Column("known_targets", Text, nullable=False, server_default=""),  # those configured when it was queued
    Index("deliveries_due", "target", "urgent", "due_s"),
)
sessions = Table(
    "sessions",
    metadata,
    Column("token_sha256", Text, primary_key=True),
    Column("key_sha256", Text, nullable=False),
    Column("expires_at_s", Double, nullable=False),
)
