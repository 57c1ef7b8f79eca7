"""Alembic migrations. The gateway applies them when it opens the record."""
