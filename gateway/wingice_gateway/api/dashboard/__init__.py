"""The web pages that the gateway serves."""
