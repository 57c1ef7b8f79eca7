"""Typed clients for wingice in this process, over REST or over gRPC."""

from wingice.client.async_client import AsyncClient
from wingice.client.sync_client import Client
from wingice.domain.assessment import Assessment
from wingice.domain.conditions import Conditions
from wingice.domain.severity import Severity

__all__ = ["Assessment", "AsyncClient", "Client", "Conditions", "Severity"]
