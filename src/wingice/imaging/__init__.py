"""Pictures in and out. Arrays are uint8 RGB, upright."""
