"""Reading camera sources and sending their latest frames to a gateway."""
