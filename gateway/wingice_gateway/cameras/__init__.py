"""A camera's state as a pure function of its frames and the time. Nothing here does I/O or reads a clock."""
