"""Holdover times of anti-icing fluids, from the operator's own tables."""
