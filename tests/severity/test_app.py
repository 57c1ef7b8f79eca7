import pytest
from fastapi.testclient import TestClient
from pydantic_core import to_json

from wingice.codecs.backend import PREDICT_BATCH_PATH, PREDICT_FLIGHT_PATH
from wingice.domain.conditions import Conditions
from wingice.domain.flight import PROBE_FLIGHT
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice_severity.app import create_app


@pytest.fixture(scope="module")
def service():
    with TestClient(create_app(BUNDLED_MODELS_DIRECTORY / "severity")) as client:
        yield client


def test_service_predicts_flying_and_parked_scenarios_under_one_hash(service, model):
    parked = Conditions(metar="KMSP 151253Z 05008KT 2SM -FZRA BR OVC005 M02/M03 A2992", exposure_s=3600)
    scenarios = [PROBE_FLIGHT, parked.to_scenario(), Conditions(skin_temperature_c=-5).to_scenario()]
    response = service.post(PREDICT_BATCH_PATH, content=to_json(scenarios)).json()
    assert response["value"] == [result.model_dump(mode="json") for result in model.predict(scenarios)]
    assert response["model_hash"] == model.hash


def test_service_predicts_a_flight_and_names_an_invalid_row(service, model):
    conditions = {"setup": "paper", "lwc_g_m3": 0.5, "mvd_um": 20}
    response = service.post(
        PREDICT_FLIGHT_PATH, json={"rows": [{"time_s": 0}, {"time_s": 360}], "conditions": conditions}
    )
    steady = model.predict([Conditions(**conditions, exposure_s=360).to_flight()])[0]
    assert response.json()["value"]["predicted_thickness_mm"] == [0, steady.max_thickness_mm]
    response = service.post(
        PREDICT_FLIGHT_PATH, json={"rows": [{"time_s": 9}, {"time_s": 0}], "conditions": conditions}
    )
    assert (response.json()["code"], "Row 1" in response.json()["detail"]) == ("invalid_conditions", True)
