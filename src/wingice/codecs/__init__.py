"""Encodings of the domain types: JSON, forms, protocol buffers, statuses, log lines and trace context."""
