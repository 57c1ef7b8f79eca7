"""Cameras, events with their evidence, coverage samples and owed webhooks."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    identity = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "cameras",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("watched_until_s", sa.Double, nullable=False),
        sa.Column("settings", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
    )
    op.create_table(
        "pictures",
        sa.Column("camera", sa.Text, primary_key=True),
        sa.Column("jpeg", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "samples",
        sa.Column("camera", sa.Text, nullable=False),
        sa.Column("at_s", sa.Double, nullable=False),
        sa.Column("coverage", sa.Double),
    )
    op.create_index("samples_by_camera", "samples", ["camera", "at_s", "coverage"])
    op.create_table(
        "evidence",
        sa.Column("id", identity, primary_key=True),
        sa.Column("preview", sa.LargeBinary, nullable=False),
        sa.Column("mask", sa.LargeBinary),
        sa.Column("frame", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("id", identity, primary_key=True),
        sa.Column("uid", sa.Text, nullable=False, unique=True),
        sa.Column("at_s", sa.Double, nullable=False),
        sa.Column("camera", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("verdict", sa.Text),
        sa.Column("open", sa.Boolean, nullable=False),
        sa.Column("acknowledged_by", sa.Text),
        sa.Column("acknowledged_at_s", sa.Double),
        sa.Column("evidence_id", identity, sa.ForeignKey("evidence.id")),
        sa.Column("entry", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("events_by_time", "events", ["at_s", "id"])
    op.create_index("events_by_camera", "events", ["camera", "at_s", "id"])
    op.create_index("events_open", "events", ["open", "verdict", "id"])
    op.create_index("events_by_evidence", "events", ["evidence_id"])
    op.create_table(
        "deliveries",
        sa.Column("event_id", identity, sa.ForeignKey("events.id"), primary_key=True),
        sa.Column("target", sa.Text, primary_key=True),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_s", sa.Double, nullable=False),
    )
