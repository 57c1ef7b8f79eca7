"""Recipes for the bundled models, and studies. This package is not in the wheel."""
