"""The Assess page: a photo, conditions, or both."""

import re

import pytest
from playwright.sync_api import expect

from tests.gateway.dashboard.browser import (
    DelayedRequests,
    activate_by_keyboard,
    assert_accessible,
    assert_unobscured,
    fail_requests,
    tab_to,
    type_by_keyboard,
)

FLIGHT_TEXT = {
    "Liquid water": "0,5",
    "Droplet size (MVD)": "20",
    "True airspeed": "130",
    "Air temperature": "-15",
    "Chord": "0.53",
    "Exposure": "60",
}
AIRCRAFT = {"airspeed_kt": 130, "static_temperature_c": -15, "chord_m": 0.53}
FLIGHT = AIRCRAFT | {"lwc_g_m3": 0.5, "mvd_um": 20, "exposure_min": 60}
METAR = "KMSP 101253Z 09010KT 2SM FZRA BR OVC005 M02/M03 A2992 RMK AO2 P0008"


def get_textbox(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def fill_flight_conditions(page, overrides=None):
    page.get_by_role("radio", name="In flight").check()
    for label, text in (FLIGHT_TEXT | (overrides or {})).items():
        get_textbox(page, label).fill(text)


def choose_file(page, content, name="wing.jpg"):
    page.get_by_label("Choose a photo").set_input_files(
        {"name": name, "mimeType": "image/jpeg", "buffer": content}
    )


def assert_shows_severity(page, api, conditions):
    severity = api.post("/v1/ice/severity", json=conditions).raise_for_status().json()
    summary = page.get_by_text("90% interval").locator("..")
    displayed = [float(number) for number in re.findall(r"[\d.]+(?= mm| to)", summary.inner_text())]
    expected = [severity["max_thickness_mm"], *severity["max_thickness_interval_mm"]]
    assert displayed == pytest.approx(expected, abs=0.051, rel=0.005)
    return summary


def test_photo_failure_is_shown_beside_a_covered_picture_and_can_be_retried(page, iced):
    page.goto("/#/photo")
    panel = page.locator(".photo-panel")
    choose_file(page, b"%PDF-1.7\n", "manual.pdf")
    expect(panel.get_by_role("alert")).to_contain_text("This photo was not assessed.")
    assert_unobscured(panel.get_by_role("alert"))

    with fail_requests(page, "**/v1/ice/segment"):
        choose_file(page, iced)
        expect(panel.get_by_role("alert")).to_contain_text("cannot be reached")
    assert_unobscured(panel.get_by_role("alert"))
    expect(panel.locator(".cover")).to_have_text("Not assessed")
    expect(panel.locator(".cover")).to_be_in_viewport()

    delayed = DelayedRequests(page, "**/v1/ice/segment")
    activate_by_keyboard(page.get_by_role("button", name="Try again"))
    expect(panel.locator(".cover")).to_have_text("Assessing…")
    delayed.wait_for_request()
    delayed.release()
    expect(panel.locator(".badge")).to_have_text("Ice detected")
    assert_unobscured(panel.locator(".badge"))
    expect(panel.locator(".cover")).to_be_hidden()
    page.get_by_label("Overlay opacity").fill("30")
    expect(page.get_by_alt_text("with its ice marked")).to_have_css("opacity", "0.3")


def test_photo_verdict_of_low_confidence_carries_a_warning(page, api, ice_free):
    assessment = api.post("/v1/ice/segment", files={"image": ice_free}).raise_for_status().json()
    page.goto("/#/photo")
    for confidence, warning_count in ((0.5, 1), (0.999, 0)):
        body = assessment | {"confidence": confidence}
        page.route("**/v1/ice/segment", lambda route, _, body=body: route.fulfill(json=body))
        choose_file(page, ice_free)
        expect(page.locator(".findings")).to_contain_text(f"No ice seenCoverage0%Confidence{confidence:.0%}")
        expect(page.get_by_text("Low confidence")).to_have_count(warning_count)


def test_editing_a_condition_while_assessing_discards_the_old_thickness(page, api, iced):
    page.goto("/#/photo")
    fill_flight_conditions(page)
    delayed = DelayedRequests(page, "**/v1/ice/segment")
    choose_file(page, iced)
    delayed.wait_for_request()
    get_textbox(page, "Exposure").fill("4")
    delayed.release()
    expect(page.get_by_text("Ice detected")).to_be_visible()
    expect(page.get_by_text("90% interval")).to_have_count(0)

    get_textbox(page, "Exposure").press("Enter")
    assert_unobscured(assert_shows_severity(page, api, FLIGHT | {"exposure_min": 4}))
    assert_accessible(page)
    page.get_by_label("Exposure unit").select_option("s")
    expect(page.get_by_text("90% interval")).to_have_count(0)


def test_each_invalid_field_is_marked_in_the_forms_own_words(page, iced):
    page.goto("/#/photo")
    fill_flight_conditions(
        page, {"True airspeed": "900", "Air temperature": "258", "Chord": "", "Exposure": "1,500"}
    )
    page.get_by_role("button", name="Assess").click()
    expected_errors = {
        "True airspeed": "Enter 2 to 544 kt. If this is in km/h, enter 486.",
        "Air temperature": "Enter -60 to 50 °C. If this is in kelvin, enter -15.15.",
        "Chord": "Required.",
        "Exposure": "Write 1500 or 1.500.",
    }
    for label, message in expected_errors.items():
        expect(get_textbox(page, label)).to_have_accessible_description(message)
    expect(page.locator("[aria-invalid=true]")).to_have_count(len(expected_errors))
    expect(get_textbox(page, "True airspeed")).to_be_focused()
    assert_unobscured(page.get_by_text(expected_errors["True airspeed"]))

    fill_flight_conditions(page, {"Airfoil": "Clark Y"})  # only the server checks this field
    choose_file(page, iced)
    expect(get_textbox(page, "Airfoil")).to_have_accessible_description(re.compile("NACA"))
    expect(page.locator("[aria-invalid=true]")).to_have_count(1)
    expect(page.get_by_text("Ice detected")).to_be_visible()


def test_severity_without_a_photo_matches_the_api_in_each_mode_by_keyboard(page, api):
    page.goto("/#/photo")
    activate_by_keyboard(page.get_by_role("button", name="Assess"))
    expect(page.get_by_role("alert")).to_contain_text("Choose a photo, or choose Parked")

    tab_to(page.get_by_role("radio", name="None"))
    page.keyboard.press("ArrowRight")
    type_by_keyboard(get_textbox(page, "METAR"), METAR)
    type_by_keyboard(get_textbox(page, "Exposure"), "60\n")
    assert_shows_severity(page, api, {"parked": True, "metar": METAR, "exposure_min": 60})
    expect(page.locator(".severity")).to_contain_text(re.compile(r"Chance of ice\d+%.*Freezing rain"))

    fill_flight_conditions(page)
    with fail_requests(page, "**/v1/ice/severity", status=502):
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("The server answered with status 502.")
    assert_unobscured(page.get_by_role("alert"))
    page.keyboard.press("Enter")
    assert_shows_severity(page, api, FLIGHT)

    page.get_by_role("radio", name="Holding").check()
    page.get_by_label("Cloud").select_option("stratiform")
    get_textbox(page, "Exposure").fill("")
    page.keyboard.press("Enter")
    assert_shows_severity(page, api, AIRCRAFT | {"holding": True, "cloud": "stratiform"})
