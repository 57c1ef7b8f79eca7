"""Correction of the severity model with measured ice: `wingice severity fit`."""
