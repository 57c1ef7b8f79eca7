"""The constructor arguments of both clients, and the choice of transport."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from wingice.client.operations import AsyncTransport, Transport
from wingice.domain.request import SegmentOptions
from wingice.errors import SetupError
from wingice.runtime import get_cpu_limit

if TYPE_CHECKING:
    from wingice.client.embedded_transport import EmbeddedTransport

type TransportKind = Literal["embedded", "rest", "grpc"]

_KINDS: dict[str, TransportKind] = {"http": "rest", "https": "rest", "grpc": "grpc", "grpcs": "grpc"}
_MAX_CONCURRENCY = 16


class BaseClient:
    """With no `address`, the models run in this process. Otherwise: http://, https://, grpc:// or grpcs://.

    `api_key` (default: $WINGICE_API_KEY), `timeout_s` and `ca_file` apply to a server. `model_dirs`,
    `encoder_dir`, `threads` (cores for one image) and `holdover_tables` apply in process. Every failure raises
    a `wingice.errors.WingiceError`, of the same type on each transport.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        timeout_s: float = 90,
        ca_file: str | Path | None = None,
        model_dirs: Sequence[str | Path] = (),
        encoder_dir: str | Path | None = None,
        threads: int = 1,
        holdover_tables: str | Path | None = None,
    ) -> None:
        kind = "embedded" if address is None else _KINDS.get(address.partition("://")[0])
        if kind is None:
            raise SetupError("address must start with http://, https://, grpc:// or grpcs://.")
        if address and (model_dirs or holdover_tables):
            raise SetupError(
                "model_dirs and holdover_tables do not apply to a server. Pass them to `wingice serve`."
            )
        if address and ca_file and not Path(ca_file).is_file():
            raise SetupError(f"ca_file={ca_file} is not a file.")
        self._kind: TransportKind = kind
        api_key = (api_key or os.environ.get("WINGICE_API_KEY", "")).strip() or None
        if api_key and not (api_key.isascii() and api_key.isprintable()):
            raise SetupError("api_key must be printable ASCII, as `wingice key` prints it.")
        self._server = (address or "", api_key, timeout_s, _to_path(ca_file))
        self._engine = ([*map(Path, model_dirs)], _to_path(encoder_dir), threads, _to_path(holdover_tables))
        self._open_transport()

    def _open_transport(self) -> None:
        raise NotImplementedError

    # Each transport is imported on use: together their libraries take a second to load.
    def _create_transport(self) -> Transport:
        if self._kind == "rest":
            from wingice.client.rest_transport import RestTransport

            return RestTransport(*self._server)
        if self._kind == "grpc":
            from wingice.client.grpc_transport import GrpcTransport

            return GrpcTransport(*self._server)
        return self._create_embedded_transport()

    def _create_async_transport(self) -> AsyncTransport:
        if self._kind == "rest":
            from wingice.client.rest_transport import AsyncRestTransport

            return AsyncRestTransport(*self._server)
        if self._kind == "grpc":
            from wingice.client.grpc_transport import AsyncGrpcTransport

            return AsyncGrpcTransport(*self._server)
        from wingice.client.embedded_transport import AsyncEmbeddedTransport

        return AsyncEmbeddedTransport(self._create_embedded_transport())

    def _create_embedded_transport(self) -> EmbeddedTransport:
        from wingice.client.embedded_transport import EmbeddedTransport

        return EmbeddedTransport(*self._engine)


def _to_path(value: str | Path | None) -> Path | None:
    return Path(value) if value else None


def get_stream_concurrency(options: SegmentOptions) -> int:
    """A camera's frames must arrive in order, so they are sent one at a time."""
    return 1 if options.camera else min(2 * get_cpu_limit(), _MAX_CONCURRENCY)
