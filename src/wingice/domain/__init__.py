"""What wingice is asked and what it answers, free of transports, pixels and models."""
