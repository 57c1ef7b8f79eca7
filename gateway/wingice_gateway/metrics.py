"""The gateway's Prometheus metrics, request log and span attributes."""

import functools
import logging

from opentelemetry import trace
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from wingice.domain.assessment import Assessment

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.4, 1, 2.5, 10)

log = logging.getLogger(__name__)


class Metrics:
    """Label values come from bounded sets, never from a caller's text."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        labels = ("transport", "route")
        requests = Counter(
            "wingice_requests", "Requests and frames, by HTTP status.", (*labels, "status"), registry=registry
        )
        request_seconds = Histogram(
            "wingice_request_seconds", "Response time.", labels, buckets=_BUCKETS_S, registry=registry
        )
        stage_seconds = Histogram(
            "wingice_stage_seconds", "Time in each stage.", ("stage",), buckets=_BUCKETS_S, registry=registry
        )
        assessments = Counter(
            "wingice_assessments",
            "Assessed images.",
            ("verdict", "cached", "reused", "model", "model_hash"),
            registry=registry,
        )
        # `labels` validates its arguments and takes a lock on each call.
        self._requests = functools.cache(requests.labels)
        self._request_seconds = functools.cache(request_seconds.labels)
        self._stage_seconds = functools.cache(stage_seconds.labels)
        self._assessments = functools.cache(assessments.labels)
        self._partial_replies = Counter(
            "wingice_partial_replies", "Results that lack one model's part.", ("missing",), registry=registry
        )
        self.pending = Gauge("wingice_pending_pictures", "Images in progress.", registry=registry)
        self.streams = Gauge("wingice_open_streams", "Open gRPC streams.", registry=registry)
        self.upload_bytes = Gauge("wingice_upload_bytes", "Bytes held by requests.", registry=registry)
        self.key_file_valid = Gauge(
            "wingice_key_file_valid", "0 while the key file cannot be read or parsed.", registry=registry
        )

    def observe_stage(self, stage: str, seconds: float) -> None:
        self._stage_seconds(stage).observe(seconds)
        trace.get_current_span().set_attribute(f"wingice.stage.{stage}_s", seconds)

    def observe_assessment(self, result: Assessment, model_name: str) -> None:
        model_hash = result.models.get("segmentation", "")
        cached, reused = (str(flag).lower() for flag in (result.cached, result.reused))
        self._assessments(result.verdict, cached, reused, model_name, model_hash).inc()
        for backend in result.unavailable:
            self._partial_replies.labels(backend).inc()
        trace.get_current_span().set_attributes(
            {"wingice.verdict": result.verdict, "wingice.model": model_name}
        )

    def observe_request(
        self, transport: str, route: str, status: int, seconds: float, quiet: bool = False
    ) -> None:
        """With `quiet`, a successful request is logged at debug level."""
        self._requests(transport, route, status).inc()
        self._request_seconds(transport, route).observe(seconds)
        if (span := trace.get_current_span()).is_recording():
            span.set_attributes({"wingice.route": route, "wingice.status": status})
            if status >= 500:
                span.set_status(trace.StatusCode.ERROR)
        fields = {"transport": transport, "route": route, "status": status, "ms": round(seconds * 1e3, 1)}
        log.log(
            logging.DEBUG if quiet and status < 400 else logging.INFO, "request", extra={"fields": fields}
        )
