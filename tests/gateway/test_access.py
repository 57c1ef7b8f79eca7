"""Authentication, roles, origins and TLS."""

import json
import re
import subprocess

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.servers import require_program, run_gateway
from wingice import Client
from wingice.errors import Forbidden, Unauthenticated, Unavailable
from wingice_protos.v1 import ice_pb2 as pb

PUBLIC_PATHS = {"/", "/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
RPCS = [
    f"/wingice.v1.IceService/{method.name}" for method in pb.DESCRIPTOR.services_by_name["IceService"].methods
]
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"


def make_bearer(key):
    return {"authorization": f"Bearer {key}"}


def test_every_route_refuses_missing_key_and_wrong_role(keyed):
    with httpx.Client(base_url=keyed.rest) as http:
        paths = http.get("/openapi.json", headers=keyed.headers["viewer"]).json()["paths"]
        routes = {(method.upper(), path) for path in paths.keys() - PUBLIC_PATHS for method in paths[path]}
        assert {
            ("POST", "/v1/ice/segment"),
            ("GET", "/metrics"),
            ("POST", "/v2/models/{model}/infer"),
        } < routes
        for method, template in sorted(routes | {("GET", "/openapi.json")}):
            path = re.sub(r"\{.*?\}", "1", template)
            invalid = [{}, make_bearer("wi_unknown"), {"cookie": "wingice_session=unknown"}]
            assert [http.request(method, path, headers=each).status_code for each in invalid] == [401] * 3, (
                template
            )
            if path == "/v1/holdover" or (method == "GET" and path.startswith(("/v2", "/v1/holdover"))):
                continue  # every role may read model metadata and holdover times
            wrong_role = "camera" if method == "GET" or path == "/v1/session" else "viewer"
            assert http.request(method, path, headers=keyed.headers[wrong_role]).status_code == 403, template
        assert http.get("/no/such/route").status_code == 401
        assert {http.get(path).status_code for path in PUBLIC_PATHS} == {200}


def test_every_rpc_refuses_missing_key_and_wrong_role(keyed):
    def get_status(method, key):
        with pytest.raises(grpc.RpcError) as error:
            list(
                channel.stream_stream(method)(
                    iter([b""]), metadata=list(make_bearer(key).items()) if key else ()
                )
            )
        return error.value.code().name

    with grpc.insecure_channel(keyed.grpc_target) as channel:
        for method in [*RPCS, REFLECTION]:
            assert get_status(method, None) == get_status(method, "wi_unknown") == "UNAUTHENTICATED"
        for method in set(RPCS) - {"/wingice.v1.IceService/Holdover"}:
            assert get_status(method, keyed.keys["viewer"]) == "PERMISSION_DENIED"
        assert health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1


@pytest.mark.parametrize("transport", ["rest", "grpc"])
def test_camera_key_posts_only_as_its_own_camera(keyed, iced, transport):
    with Client(getattr(keyed, transport), api_key=keyed.keys["camera"]) as client:
        assert client.segment(iced).mask == client.segment(iced, camera="camera-1").mask
        with pytest.raises(Forbidden, match="cannot post as another"):
            client.segment(iced, camera="stand 7")
        assert [type(each) for each in client.segment_stream([iced], camera="stand 7")] == [Forbidden]
        with pytest.raises(Forbidden):
            client.severity({"parked": True})
    with Client(getattr(keyed, transport)) as client, pytest.raises(Unauthenticated):
        client.segment(iced)


def test_log_and_key_file_contain_no_key_or_image(keyed, iced):
    key, offset = keyed.keys["operator"], len(keyed.log.read_text())
    httpx.get(f"{keyed.rest}/v1/{key}?key={key}", headers=make_bearer(key + "x"))
    response = httpx.post(
        f"{keyed.rest}/v1/ice/segment", files={"image": iced}, headers=make_bearer(key), timeout=30
    )
    httpx.get(f"{keyed.rest}/healthz")  # a request is logged just after its response
    log = keyed.log.read_text()
    assert not any(key in text for key in keyed.keys.values() for text in (log, keyed.key_file.read_text()))
    lines = log[offset:].splitlines()
    assert response.headers["x-request-id"] in {json.loads(line).get("request_id") for line in lines}
    assert max(map(len, lines)) < 300


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"host": "rebound.example:8000"},
    ],
)
def test_loopback_server_refuses_cross_origin_requests(embedded, headers):
    with httpx.Client(base_url=embedded.rest) as http:
        assert http.get("/v1/models", headers=headers).status_code == 403
        assert http.post("/v1/ice/severity", json={"parked": True}, headers=headers).status_code == 403
        same_origin = http.post("/v1/ice/severity", json={"parked": True}, headers={"origin": embedded.rest})
        assert same_origin.status_code == 200
        assert "access-control-allow-origin" not in same_origin.headers


def test_tls_applies_to_both_ports(tmp_path):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    command = [require_program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with run_gateway(tmp_path, "--tls-cert=cert.pem", "--tls-key=key.pem", "--models=fast") as server:
        for address in (server.rest, server.grpc):
            with Client(address, ca_file=tmp_path / "cert.pem") as client:
                assert client.severity({"parked": True}).level == "unknown"
            with Client(address.replace("s://", "://")) as client, pytest.raises(Unavailable):
                client.severity({"parked": True})
