"""Site weather, treatments and inspections."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    identity = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "weather_reports",
        sa.Column("site", sa.Text, primary_key=True),
        sa.Column("observed_at_s", sa.Double, primary_key=True),
        sa.Column("metar", sa.Text, nullable=False),
    )
    op.create_table(
        "treatments",
        sa.Column("id", identity, primary_key=True),
        sa.Column("tail_key", sa.Text),
        sa.Column("is_open", sa.Boolean, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_index("treatments_by_tail", "treatments", ["tail_key", "id"])
    op.create_index("treatments_open", "treatments", ["is_open"])
    op.create_table(
        "inspections",
        sa.Column("id", identity, primary_key=True),
        sa.Column("tail_key", sa.Text, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_index("inspections_by_tail", "inspections", ["tail_key", "id"])
    op.create_table(
        "inspection_photos",
        sa.Column("inspection_id", identity, sa.ForeignKey("inspections.id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("preview", sa.LargeBinary, nullable=False),
        sa.Column("original", sa.LargeBinary, nullable=False),
    )
