"""Fitting and scoring segmentation models on a user's own images."""
