"""JSON log lines that carry the id of the current request and trace."""

import logging
import re
import secrets
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from opentelemetry import trace
from pythonjsonlogger.json import JsonFormatter

REQUEST_ID_HEADER = "x-request-id"
request_id: ContextVar[str] = ContextVar("request_id", default="")

_REQUEST_ID_PATTERN = re.compile(r"[\w.-]{1,64}", re.ASCII)
_PACKAGES = ("wingice", "wingice_cli", "wingice_gateway", "wingice_segmentation", "wingice_severity")


def bind_request_id(supplied_id: str | None) -> str:
    """Adopt `supplied_id` if it is safe in a header and a log line; otherwise generate an id."""
    value = (
        supplied_id if supplied_id and _REQUEST_ID_PATTERN.fullmatch(supplied_id) else secrets.token_hex(8)
    )
    request_id.set(value)
    return value


class _Formatter(JsonFormatter):
    """Callers supply structured fields as `extra={"fields": {...}}`."""

    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        log_data.update(
            time=datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            level=record.levelname.lower(),
            message=record.message,
        )
        log_data.update(getattr(record, "fields", {}))
        if current_id := request_id.get():
            log_data["request_id"] = current_id
        if (span_context := trace.get_current_span().get_span_context()).is_valid:
            log_data["trace_id"] = trace.format_trace_id(span_context.trace_id)
        if traceback := message_dict.get("exc_info"):
            log_data["error"] = traceback


def configure_json_logging(level: str = "info") -> None:
    """Log wingice's packages at `level`. Libraries may quote URLs or input, so they log only warnings."""
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # unused fields
    logging._srcfile = None  # the documented way to skip the stack walk for a record's source line
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level.upper())
