"""The tables of ground operations. A `document` is the JSON of the row's model."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from wingice_gateway.storage.tables import ID_TYPE, metadata

weather_reports = Table(
    "weather_reports",
    metadata,
    Column("site", Text, primary_key=True),
    Column("observed_at_s", Double, primary_key=True),
    Column("metar", Text, nullable=False),
)
treatments = Table(
    "treatments",
    metadata,
    Column("id", ID_TYPE, primary_key=True),
    Column("tail_key", Text),
    Column("is_open", Boolean, nullable=False),
    Column("document", Text, nullable=False),
    Index("treatments_by_tail", "tail_key", "id"),
    Index("treatments_open", "is_open"),
)
inspections = Table(
    "inspections",
    metadata,
    Column("id", ID_TYPE, primary_key=True),
    Column("tail_key", Text, nullable=False),
    Column("document", Text, nullable=False),
    Index("inspections_by_tail", "tail_key", "id"),
)
inspection_photos = Table(
    "inspection_photos",
    metadata,
    Column("inspection_id", ID_TYPE, ForeignKey("inspections.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("preview", LargeBinary, nullable=False),
    Column("original", LargeBinary, nullable=False),
)
