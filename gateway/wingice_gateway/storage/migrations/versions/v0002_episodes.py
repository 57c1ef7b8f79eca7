"""Icing episodes, outcomes of alerts, delivery priority and dashboard sessions."""

import json

import sqlalchemy as sa
from alembic import op

from wingice_gateway.storage.migrations.version_1 import upgrade_state

revision = "0002"
down_revision = "0001"

_SELECT_LAST_CHANGE = sa.text(
    "SELECT verdict, at_s, entry FROM events WHERE camera = :name AND kind = 'change' "
    "AND verdict <> 'cannot_assess' ORDER BY at_s DESC, id DESC LIMIT 1"
)


def upgrade() -> None:
    _upgrade_states(op.get_bind())
    op.add_column("events", sa.Column("outcome", sa.Text))
    op.add_column("events", sa.Column("alert_id", sa.BigInteger().with_variant(sa.Integer, "sqlite")))
    op.create_index("events_by_kind", "events", ["kind", "at_s", "id"])
    op.create_index("events_by_alert", "events", ["alert_id"])
    op.add_column("deliveries", sa.Column("urgent", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("deliveries", sa.Column("known_targets", sa.Text, nullable=False, server_default=""))
    op.create_index("deliveries_due", "deliveries", ["target", "urgent", "due_s"])
    op.execute(
        "UPDATE deliveries SET urgent = true "
        "WHERE (SELECT verdict FROM events WHERE id = event_id) = 'ice_detected'"
    )
    op.create_table(
        "sessions",
        sa.Column("token_sha256", sa.Text, primary_key=True),
        sa.Column("key_sha256", sa.Text, nullable=False),
        sa.Column("expires_at_s", sa.Double, nullable=False),
    )


def _upgrade_states(connection: sa.Connection) -> None:
    """A camera that lost its view while iced has an open episode, which only its events show."""
    for name, text in connection.execute(sa.text("SELECT name, state FROM cameras")).all():
        state, ice_reading, ice_started_s = json.loads(text), None, 0.0
        if state["reading"]["verdict"] == "ice_detected":
            ice_reading, ice_started_s = state["reading"], state["since_s"]
        elif state["reading"]["verdict"] == "cannot_assess":
            change = connection.execute(_SELECT_LAST_CHANGE, {"name": name}).first()
            if change and change.verdict == "ice_detected":
                ice_reading, ice_started_s = json.loads(change.entry)["reading"], change.at_s
        values = {"name": name, "state": json.dumps(upgrade_state(state, ice_reading, ice_started_s))}
        connection.execute(sa.text("UPDATE cameras SET state = :state WHERE name = :name"), values)
