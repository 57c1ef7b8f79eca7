"""The gateway's settings. Each field is also a flag of `wingice serve` and a `WINGICE_` variable."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    HttpUrl,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from wingice.camera.config import Site
from wingice.errors import SetupError
from wingice_gateway.access import DEFAULT_RATE_PER_S, is_loopback

Port = Annotated[int, Field(ge=0, le=65_535)]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class GatewaySettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WINGICE_", env_ignore_empty=True, frozen=True, allow_inf_nan=False
    )

    host: str = Field("127.0.0.1", description="address to listen on; any but loopback needs --keys")
    port: Port = Field(8000, description="port for REST and the dashboard")
    grpc_port: Port = Field(50051, description="port for gRPC")
    keys: Path | None = Field(None, description="API key file from `wingice key`; reloaded when it changes")
    tls_cert: Path | None = Field(None, description="serve both ports over TLS with this PEM certificate")
    tls_key: Path | None = Field(None, description="the certificate's private key")
    cameras: Path | None = Field(None, description="the cameras to expect and the webhooks to notify")
    database_url: str | None = Field(
        None, description="the record: postgresql://... or sqlite:///PATH (default: in your data directory)"
    )
    retain_days: PositiveFloat | None = Field(
        None, description="delete older events from the record (default: keep everything)"
    )
    holdover_tables: Path | None = Field(None, description="the operator's holdover tables, as a sheet")
    site: Site | None = Field(None, description="ICAO code of the weather station for stands that name none")
    weather_url: HttpUrl | None = Field(
        None, description="poll this URL for METARs as plain text (default: fetch nothing)"
    )
    weather_poll_s: PositiveFloat = Field(300, description="interval between polls of --weather-url")
    deadline_s: PositiveFloat = Field(30, description="timeout for a model's response")
    max_pending: PositiveInt = Field(64, description="images in progress at once; further ones are refused")
    max_streams: PositiveInt = Field(1280, description="open gRPC streams")
    rate_limit: PositiveFloat | None = Field(
        None,
        description=f"requests a second for each key (default: {DEFAULT_RATE_PER_S:g}; no limit without keys)",
    )
    stream_age_s: PositiveFloat | None = Field(
        None, description="end gRPC streams after this long, so that they spread over replicas"
    )
    drain_s: NonNegativeInt = Field(
        0, description="after SIGTERM, keep serving this long while reporting not ready"
    )
    log_level: LogLevel = Field("info", description="debug, info, warning or error")

    def model_post_init(self, context: Any) -> None:
        if self.keys is None and not is_loopback(self.host):
            raise SetupError(
                f"Listening on {self.host} without API keys would let anyone in. "
                "Create a key with `wingice key NAME --role operator --keys keys.yaml`, and pass --keys keys.yaml."
            )
        if (self.tls_cert is None) != (self.tls_key is None):
            raise SetupError("TLS needs both --tls-cert and --tls-key.")

    def format_address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"


def format_flag(field_name: str) -> str:
    return "--" + field_name.replace("_", "-")


def load_settings(**overrides: Any) -> GatewaySettings:
    """Return the settings from `overrides`, then the environment, then the defaults."""
    try:
        return GatewaySettings(**overrides)
    except ValidationError as failure:
        error = failure.errors()[0]
        name = str(error["loc"][0])
        source = format_flag(name) if name in overrides else f"WINGICE_{name.upper()}"
        value = "" if name.endswith("_url") else f"={error['input']}"  # a URL may contain a password
        raise SetupError(f"{source}{value} is invalid. {error['msg']}.") from None
