"""What users run to fit, score and export models. Requires the `train` extra."""
