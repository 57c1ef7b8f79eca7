"""W3C trace context, with and without a collector."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.cluster.harness import wait_until
from tests.servers import run_gateway
from wingice import Client

TRACE_ID, PARENT_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"  # the specification's example
TRACEPARENT = f"00-{TRACE_ID}-{PARENT_ID}-01"
FLIGHT = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20, "exposure_min": 7}


def test_trace_id_reaches_the_log_of_every_service(cluster, iced):
    response = httpx.post(
        f"{cluster.rest}/v1/ice/segment",
        files={"image": iced + b"traced"},
        data=FLIGHT,
        headers={"traceparent": TRACEPARENT},
        timeout=60,
    )
    assert response.headers["traceparent"] == TRACEPARENT

    def get_messages():
        lines = (cluster.log.read_text() + cluster.backends_log.read_text()).splitlines()
        return {json.loads(line[line.index("{") :])["message"] for line in lines if TRACE_ID in line}

    wait_until(lambda: get_messages() == {"request", "segmented", "predicted"}, "a line from each service")


def test_invalid_traceparent_is_ignored(embedded):
    response = httpx.get(f"{embedded.rest}/healthz", headers={"traceparent": "00-<b>-1-01"})
    assert response.status_code == 200
    assert "traceparent" not in response.headers


def test_collector_receives_a_child_of_the_clients_span_for_each_transport(tmp_path, iced):
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["content-length"]))
            )
            spans.extend(
                span for each in request.resource_spans for scope in each.scope_spans for span in scope.spans
            )
            self.send_response_only(200)
            self.end_headers()

    parent = trace.SpanContext(int(TRACE_ID, 16), int(PARENT_ID, 16), False, trace.TraceFlags(1))
    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, args=(0.05,), daemon=True).start()
        environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
        with run_gateway(tmp_path, "--models=fast", env=environment) as server:  # it flushes on exit
            with (
                trace.use_span(trace.NonRecordingSpan(parent)),
                Client(server.rest) as rest,
                Client(server.grpc) as rpc,
            ):
                rest.segment(iced), rpc.segment(iced), list(rpc.segment_stream([iced]))
            httpx.get(
                f"{server.rest}/healthz", headers={"traceparent": f"00-{TRACE_ID}-{PARENT_ID}-00"}
            )  # unsampled
        collector.shutdown()
    names = ["POST /v1/ice/segment", "wingice.v1.IceService/Segment", "wingice.v1.IceService/SegmentStream"]
    assert sorted(span.name for span in spans) == names
    for span in spans:
        assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE_ID, PARENT_ID)
        assert {each.key: each.value.string_value for each in span.attributes}[
            "wingice.verdict"
        ] == "ice_detected"
