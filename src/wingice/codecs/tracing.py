"""W3C trace context through OpenTelemetry. Spans are exported only if an OTLP endpoint is configured."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from wingice.codecs import logs
from wingice.version import __version__

_PROPAGATOR = TraceContextTextMapPropagator()
_tracer = trace.get_tracer("wingice", __version__)
_is_exporting = False

log = logging.getLogger(__name__)


def configure_tracing(service_name: str) -> None:
    """Export spans over OTLP/HTTP if the standard `OTEL_EXPORTER_OTLP_*ENDPOINT` variables name a collector."""
    global _is_exporting
    endpoint = os.getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    if _is_exporting or not endpoint or os.getenv("OTEL_TRACES_EXPORTER") == "none":
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        log.warning(
            "an OTLP endpoint is set, but no span is exported; in a clone, run: pip install '.[tracing]'"
        )
        return
    service = {"service.name": os.getenv("OTEL_SERVICE_NAME") or service_name, "service.version": __version__}
    provider = TracerProvider(resource=Resource.create(service))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    _is_exporting = True


@contextmanager
def trace_request(span_name: str, headers: Mapping[str, str]) -> Iterator[trace.Span]:
    """Bind the request id in `headers`, and run the block in a server span under their `traceparent`."""
    request_id = logs.bind_request_id(headers.get(logs.REQUEST_ID_HEADER))
    if not _is_exporting and not headers.get("traceparent"):
        yield trace.INVALID_SPAN
        return
    parent = _PROPAGATOR.extract(headers)
    attributes = {"wingice.request_id": request_id}
    # Exception messages may quote input, so spans carry only the status.
    with _tracer.start_as_current_span(
        span_name,
        parent,
        trace.SpanKind.SERVER,
        attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        yield span


def get_propagation_headers() -> dict[str, str]:
    """Return the headers that continue the current request id and trace, if any, in another service."""
    headers = {logs.REQUEST_ID_HEADER: request_id} if (request_id := logs.request_id.get()) else {}
    _PROPAGATOR.inject(headers)
    return headers
