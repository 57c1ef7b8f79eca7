"""Weather, treatments and inspections through a real gateway. Each test has its own site and stand."""

import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tests import weather
from tests.camera.harness import wait_until
from tests.servers import run_gateway
from tests.weather import make_report
from wingice_gateway.keys import add_key

CAMERAS = """
cameras:
  - {name: Parked, site: KAAA, conditions: {parked: true}}
  - {name: Treated, site: KBBB}
"""


@pytest.fixture(scope="module")
def feed():
    """A weather service and webhook receiver on loopback. Tests set `feed.reply` to a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = self.server.reply
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self):
            self.server.deliveries.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reply, server.deliveries = (503, ""), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def api(tmp_path_factory, feed):
    directory = tmp_path_factory.mktemp("ground")
    (directory / "cameras.yaml").write_text(
        f"{CAMERAS}webhooks:\n  - {{url: 'http://127.0.0.1:{feed.server_port}/hook', secret: {'s' * 32}}}"
    )
    keys = {role: add_key(directory / "keys.yaml", role, role) for role in ("operator", "viewer")}
    flags = [
        "--keys=keys.yaml",
        "--cameras=cameras.yaml",
        f"--holdover-tables={weather.write_holdover_tables(directory)}",
        f"--weather-url=http://127.0.0.1:{feed.server_port}/metar?token=secret",
        "--weather-poll-s=0.5",
    ]
    with (
        run_gateway(directory, *flags) as server,
        httpx.Client(base_url=server.rest, headers={"x-api-key": keys["operator"]}, timeout=30) as client,
    ):
        client.viewer_headers = {"x-api-key": keys["viewer"]}
        client.log_path = server.log
        yield client


def post(api, path, **fields):
    response = api.post(path, json=fields)
    assert response.is_success, response.text
    return response.json()


def start_treatment(api, stand, age_s=0, **fields):
    started_at = (datetime.now(UTC) - timedelta(seconds=age_s)).isoformat()
    return post(
        api,
        "/v1/treatments",
        stand=stand,
        fluid="IV",
        concentration_pct=100,
        by="Mechanic",
        started_at=started_at,
        **fields,
    )


def list_alerts(api, stand):
    return api.get("/v1/events", params={"camera": stand, "kind": "holdover_expired"}).json()


def upload_photo(api, inspection, surface, image):
    return api.post(
        f"/v1/inspections/{inspection['id']}/photos", params={"surface": surface}, files={"image": image}
    )


def test_holdover_route_gives_range_or_reason_with_status_200(api):
    request = {"fluid": "IV", "concentration_pct": 100}
    found = post(api, "/v1/holdover", **request, metar=make_report(weather.LIGHT_SNOW))
    assert (found["min_minutes"], found["max_minutes"]) == (50, 100)
    missing = post(api, "/v1/holdover", **request, metar=make_report(weather.HEAVY_SNOW))
    assert (missing["min_minutes"], missing["max_minutes"]) == (None, None) and "heavy snow" in missing[
        "reason"
    ]
    assert api.post("/v1/holdover", json=request | {"metar": "snow"}).json()["code"] == "invalid_conditions"


def test_parked_camera_gets_severity_from_newest_report_of_its_site(api, ice_free):
    def send_frame():
        return api.post("/v1/ice/segment", files={"image": ice_free}, data={"camera": "Parked"}).json()[
            "severity"
        ]

    post(api, "/v1/weather", metar=make_report(weather.DRY, 120, "KAAA"))
    stale = send_frame()
    assert stale["level"] == "unknown" and "stale" in stale["reason"]
    api.post("/v1/weather", content=make_report(weather.FREEZING_RAIN, 1, "KAAA")).raise_for_status()
    # Neither a late report, nor one dated in the future, nor another site's replaces it.
    others = [
        make_report(weather.DRY, 30, "KAAA"),
        make_report(weather.DRY, -120, "KAAA"),
        make_report(weather.DRY, 0, "KZZZ"),
    ]
    post(api, "/v1/weather", metar="\n".join(others))
    current = send_frame()
    assert (current["level"], current["ice_kind"]) == ("light", "freezing_rain")


def test_polling_stores_readable_reports_and_shows_failure_without_address(api, feed):
    error = wait_until(lambda: api.get("/v1/weather").json()["polling_error"])
    assert "503" in error and "secret" not in error + api.log_path.read_text()
    report = make_report(weather.LIGHT_SNOW, 5, "KPPP")
    feed.reply = 200, f"METAR {report}=\n{make_report('NIL', 5, 'KQQQ')}="
    wait_until(lambda: api.get("/v1/weather").json()["polling_error"] is None)
    assert f"METAR {report}" in [site["metar"] for site in api.get("/v1/weather").json()["sites"]]


def test_treatment_clock_shows_on_tile_shortens_and_alerts_once(api, feed):
    post(api, "/v1/weather", metar=make_report(weather.LIGHT_SNOW, 40, "KBBB"))
    treatment = start_treatment(api, "treated", age_s=30 * 60)
    tile = api.get("/v1/cameras/Treated").json()["holdover"]
    assert tile["state"] == "running" and 19 * 60 < tile["remaining_s"] <= 20 * 60
    assert list_alerts(api, "Treated") == []
    post(api, "/v1/weather", metar=make_report(weather.MODERATE_SNOW, 2, "KBBB"))
    (alert,) = wait_until(lambda: list_alerts(api, "Treated"))
    assert alert["open"]
    (delivery,) = wait_until(lambda: [body for body in feed.deliveries if alert["uid"] in body])
    assert "Its holdover time has ended." in delivery
    post(api, "/v1/weather", metar=make_report(weather.DRY, 0, "KBBB"))
    assert api.get("/v1/cameras/Treated").json()["holdover"]["state"] == "expired"
    post(api, f"/v1/treatments/{treatment['id']}/close", by="Mechanic")
    assert api.get("/v1/cameras/Treated").json()["holdover"] is None
    assert len(list_alerts(api, "Treated")) == 1


def test_treatment_has_no_time_until_current_report_arrives(api):
    post(api, "/v1/weather", metar=make_report(weather.VERY_LIGHT_SNOW, 200, "KCCC"))
    treatment = start_treatment(api, "C1", site="KCCC", tail_number="N1C")
    assert (treatment["state"], treatment["expires_at"]) == ("unavailable", None)
    post(api, "/v1/weather", metar=make_report(weather.LIGHT_SNOW, 0, "KCCC"))
    (stored,) = api.get("/v1/treatments", params={"tail_number": "n1c"}).json()
    assert (stored["state"], stored["reason"]) == ("running", None)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"site": None}, "site is required"),
        ({"concentration_pct": 60}, "never interpolated"),
        ({"started_at": "2999-01-01T00:00:00Z"}, "12 hours"),
    ],
)
def test_treatment_route_refuses_invalid_request_with_cause(api, fields, cause):
    request = {"stand": "D1", "site": "KDDD", "fluid": "IV", "concentration_pct": 100, "by": "Mechanic"}
    response = api.post("/v1/treatments", json=request | fields)
    assert response.is_client_error and cause in response.json()["detail"]


def test_inspection_reports_worst_finding_and_is_immutable_once_signed(api, iced, ice_free):
    report = make_report(weather.LIGHT_SNOW, 10, "KEEE")
    post(api, "/v1/weather", metar=report)
    treatment = start_treatment(api, "E1", site="KEEE", tail_number="G-EZAB")
    inspection = post(api, "/v1/inspections", tail_number="gezab", flight="U2 101")
    path = f"/v1/inspections/{inspection['id']}"
    assert (inspection["finding"], len(inspection["uncovered_surfaces"])) == ("cannot_assess", 4)

    for surface, image in [("left_wing", iced), ("right_wing", ice_free), ("right_wing", ice_free)]:
        inspection = upload_photo(api, inspection, surface, image).json()
    assert (inspection["finding"], len(inspection["photos"])) == ("ice_detected", 2)
    assert (
        "left_wing" not in inspection["uncovered_surfaces"]
        and "left_stabilizer" in inspection["uncovered_surfaces"]
    )
    assert (
        "already photograph 2" in upload_photo(api, inspection, "left_stabilizer", ice_free).json()["detail"]
    )
    assert upload_photo(api, inspection, "fin", b"%PDF-1.7").json()["code"] == "invalid_image"
    assert api.get(f"{path}/photos/1/original").content == iced

    sign_off = {"by": "Mechanic", "decision": "no_contamination_found"}
    assert "shows ice" in api.post(f"{path}/sign-off", json=sign_off).json()["detail"]
    sign_off["remarks"] = "Tactile check."
    assert (
        "now 2 photographs"
        in api.post(f"{path}/sign-off", json=sign_off | {"photo_count": 1}).json()["detail"]
    )
    assert api.post(f"{path}/sign-off", json=sign_off, headers=api.viewer_headers).status_code == 403
    signed = post(api, f"{path}/sign-off", **sign_off)
    assert (signed["weather"]["metar"], signed["treatment"]["id"]) == (report, treatment["id"])
    assert (signed["finding"], signed["sign_off"]["key_name"]) == ("ice_detected", "operator")

    post(api, "/v1/weather", metar=make_report(weather.HEAVY_SNOW, 0, "KEEE"))
    assert "cannot change" in upload_photo(api, inspection, "fin", iced + b"0").json()["detail"]
    assert "cannot change" in api.post(f"{path}/sign-off", json=sign_off).json()["detail"]
    assert api.get(path).json() == signed
    assert api.get("/v1/inspections", params={"tail_number": "G-EZ"}, headers=api.viewer_headers).json() == [
        signed
    ]
    assert api.get("/v1/inspections", params={"tail_number": "N9"}).json() == []
