"""The board of cameras: it applies frames to their states, records the changes and sends the alerts."""
