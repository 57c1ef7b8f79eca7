"""A camera's page: conditions, exposure clock, wing region and chart."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from tests.gateway.dashboard.browser import (
    activate_by_keyboard,
    assert_accessible,
    fail_requests,
    tab_to,
    type_by_keyboard,
)

FLIGHT = {"cloud": "cumuliform", "airspeed_kt": 200, "static_temperature_c": -10, "chord_m": 0.2}


def get_textbox(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def get_button(page, label):
    return page.get_by_role("button", name=label, exact=True)


def save_conditions(page):
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_saved_conditions_are_exactly_what_the_form_shows_and_revert_asks_first(page, create_camera, iced):
    camera = create_camera(iced)
    camera.update(conditions={"parked": True})
    page.goto(camera.page_url)
    activate_by_keyboard(get_button(page, "Change"))
    expect(page.get_by_role("radio", name="Parked")).to_be_focused()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("[aria-invalid=true]")).to_have_count(5)
    assert camera.get_state()["conditions"] == {"parked": True}

    page.get_by_label("Cloud").select_option("cumuliform")
    for label, text in {
        "True airspeed": "200",
        "Air temperature": "5",
        "Chord": "0.2",
        "Angle of attack": "9",
    }.items():
        type_by_keyboard(get_textbox(page, label), text)
    page.keyboard.press("Enter")  # only the server knows that this cloud is undefined above 0 C
    expect(page.locator(".field-error:not(:empty)")).to_have_count(1)
    assert not re.search(r"\w_\w", page.get_by_role("dialog").inner_text())
    get_textbox(page, "Air temperature").fill("-10")
    save_conditions(page)
    assert camera.get_state()["conditions"] == FLIGHT | {"aoa_deg": 9}

    get_button(page, "Change").click()
    get_textbox(page, "Angle of attack").fill("")
    save_conditions(page)
    assert camera.get_state()["conditions"] == FLIGHT

    activate_by_keyboard(get_button(page, "Revert"))
    expect(page.get_by_role("dialog")).to_contain_text("True airspeed: 200 kt")
    assert camera.get_state()["conditions"] == FLIGHT
    activate_by_keyboard(get_button(page, "Discard conditions"))
    expect(page.get_by_text("None given.")).to_be_visible()


def test_empty_fields_follow_the_camera_and_a_started_clock_never_predicts_none(page, create_camera, iced):
    camera = create_camera(iced, conditions=json.dumps(FLIGHT))
    page.goto(camera.page_url)
    get_button(page, "Change").click()
    expect(get_textbox(page, "True airspeed")).to_have_accessible_description(
        "If empty: 200 kt, from the camera."
    )
    get_textbox(page, "Chord").fill("3")
    save_conditions(page)
    assert camera.get_state()["board_conditions"] == {"chord_m": 3}

    with fail_requests(page, "**/v1/cameras/*"):
        activate_by_keyboard(get_button(page, "Start clock"))
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.keyboard.press("Enter")
    expect(get_button(page, "Reset clock")).to_be_focused()
    camera.send_frame(iced, conditions=json.dumps(FLIGHT))
    expect(page.get_by_text(re.compile("These conditions grow ice|90% interval"))).to_be_visible()
    expect(page.get_by_text(re.compile("predict none|None predicted"))).to_have_count(0)
    assert_accessible(page)
    page.keyboard.press("Enter")
    activate_by_keyboard(get_button(page, "Reset"))
    expect(page.get_by_role("timer")).to_have_text("Not started")


def test_region_drawn_by_pointer_or_keyboard_is_saved(page, device, create_camera, iced):
    camera, corners = create_camera(iced), [[0.6, 0.1], [0.9, 0.1], [0.9, 0.4]]
    page.goto(camera.page_url)
    expect(page.locator(".view img")).to_be_visible()
    get_button(page, "Draw wing region").click()
    for corner in corners:
        x, y = page.locator(".view svg").evaluate(
            """(svg, [x, y]) => {
                const { width, height } = svg.viewBox.baseVal;
                const point = new DOMPoint(x * width, y * height).matrixTransform(svg.getScreenCTM());
                return [point.x, point.y];
            }""",
            corner,
        )
        (page.touchscreen.tap if device.get("has_touch") else page.mouse.click)(x, y)
    with fail_requests(page, "**/v1/cameras/*", status=503):
        get_button(page, "Save region").click()
        expect(page.get_by_role("alert")).to_contain_text("503")
    get_button(page, "Save region").click()
    expect(page.locator(".view .region polygon")).to_be_visible()
    region = camera.get_state()["region"]
    assert region == [pytest.approx(corner, abs=0.01) for corner in corners]

    tab_to(get_button(page, "Draw wing region"))
    for key in ("Enter", "Backspace", "ArrowDown", "ArrowDown", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(get_button(page, "Draw wing region")).to_be_focused()
    assert camera.get_state()["region"] == [*region[:2], [0.5, 0.55]]


@pytest.fixture(scope="module")
def slow_camera(create_camera, ice_free, iced):
    """Two healthy frames, with at least one whole 5 s chart step between them. The second shows ice."""
    camera = create_camera(ice_free)
    time.sleep(10.2 - time.time() % 5)
    camera.send_frame(iced)
    return camera


def test_chart_does_not_hatch_a_slow_camera_and_links_the_onset_of_ice(page, slow_camera):
    alert = slow_camera.get_alert()
    with fail_requests(page, "**/v1/coverage/**"):
        page.goto(slow_camera.page_url)
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(page.locator(".chart .onset")).to_have_count(1)  # the chart retries by itself
    expect(page.locator(".chart .assessed")).to_have_count(1)
    band, onset = (page.locator(f".chart .{name}").bounding_box() for name in ("assessed", "onset"))
    assert band["x"] < onset["x"] + onset["width"] / 2 <= band["x"] + band["width"] + 1
    activate_by_keyboard(get_button(page, f"Ice began {alert['at'][11:19]}"))
    expect(page.get_by_role("dialog", name=f"Event {alert['id']}")).to_contain_text("Ice detected")
