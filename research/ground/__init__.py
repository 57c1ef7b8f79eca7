"""The recipe and the scoring of the bundled ground icing model."""
