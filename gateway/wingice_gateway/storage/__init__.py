"""The record: its database, its events with their evidence, and the outbox of alerts."""
