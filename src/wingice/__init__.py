"""Ice mask, coverage and severity for aircraft wings. The entry points are `Client` and `AsyncClient`."""

from importlib import import_module
from typing import TYPE_CHECKING

from wingice.version import __version__

if TYPE_CHECKING:
    from wingice.client import AsyncClient, Client

__all__ = ["AsyncClient", "Client", "__version__"]


def __getattr__(name: str) -> object:
    """Import the clients on first use, so that importing any other submodule stays fast."""
    if name in __all__:
        return getattr(import_module("wingice.client"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
