"""The systems that wingice is measured against. Each takes a JPEG and returns a full-size PNG mask."""
