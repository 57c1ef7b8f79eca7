"""The record and the printable report."""

import csv
import json
import re
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.gateway.dashboard.browser import (
    DelayedRequests,
    activate_by_keyboard,
    assert_accessible,
    assert_unobscured,
    fail_requests,
)
from tests.gateway.dashboard.cameras import DARK_IMAGE, Camera

REGION = [[0.0, 0.3], [1.0, 0.3], [1.0, 1.0], [0.0, 1.0]]


def get_button(page, label):
    return page.get_by_role("button", name=label, exact=True)


def get_report_value(page, term):
    return page.locator(f".report > dl dt:text-is('{term}') + dd")


def download_by_keyboard(page, label):
    with page.expect_download() as download:
        activate_by_keyboard(get_button(page, label))
    return download.value.path()


@pytest.fixture(scope="module")
def removed_camera(api, ice_free):
    camera = Camera(api, "Removed stand")
    camera.send_frame(ice_free)
    api.delete(camera.path).raise_for_status()
    return camera


@pytest.fixture(scope="module")
def busy_camera(create_camera, ice_free):
    """More events than one page of 50."""
    camera = create_camera(ice_free)
    for _ in range(60):
        camera.update(region=REGION)
    return camera


def test_list_and_export_follow_the_chosen_camera_even_a_removed_one(page, removed_camera, busy_camera):
    event_count = len(removed_camera.list_events())
    unfiltered = DelayedRequests(page, re.compile(r"/v1/events\?limit"))
    page.goto("/#/record")
    page.get_by_label("Camera").select_option(removed_camera.name)
    expect(page.locator(".event")).to_have_count(event_count)
    unfiltered.release()
    with download_by_keyboard(page, "Export CSV").open(encoding="utf-8-sig", newline="") as file:
        assert [row["camera"] for row in csv.DictReader(file)] == [removed_camera.name] * event_count
    expect(page.locator(".event")).to_have_count(event_count)

    with fail_requests(page, "**/v1/events.csv*", status=502):
        get_button(page, "Export CSV").click()
        assert_unobscured(page.get_by_role("alert"))
    page.get_by_label("From").fill("2031-01-02T00:00")
    page.get_by_label("To", exact=True).fill("2031-01-01T00:00")
    expect(page.get_by_label("To", exact=True)).to_have_accessible_description("Choose a time after From.")
    expect(page.locator(".event")).to_have_count(0)


def test_show_older_adds_each_event_once_after_a_failure_and_a_double_click(page, busy_camera):
    older_pattern = re.compile(r"/v1/events\?.*before=")
    page.goto(f"/#/record?camera={busy_camera.name}")
    with fail_requests(page, older_pattern):
        get_button(page, "Show older").click()
        expect(page.get_by_role("alert")).to_be_visible()
    delayed = DelayedRequests(page, older_pattern)
    get_button(page, "Show older").dblclick()
    page.keyboard.press("Enter")
    delayed.wait_for_request()
    delayed.release()
    expect(get_button(page, "Show older")).to_be_hidden()
    busy_camera.update(region=REGION)  # a new event joins the list and keeps the older page
    expected_ids = [event["id"] for event in busy_camera.list_events()]
    expect(page.locator(".event")).to_have_count(len(expected_ids))
    assert page.locator(".event").evaluate_all("(rows) => rows.map((row) => +row.dataset.id)") == expected_ids


def test_event_shows_its_region_and_once_confirmed_is_exported_for_training(page, create_camera, iced):
    camera = create_camera(iced, region=json.dumps(REGION))
    page.goto(f"/#/record?camera={camera.name}")
    get_button(page, "Export for training").click()
    expect(page.get_by_role("alert")).to_be_visible()  # nothing is labelled yet
    activate_by_keyboard(page.get_by_role("button", name="Ice detected"))
    image = page.get_by_alt_text("Frame of event")
    expect(image).not_to_have_js_property("naturalWidth", 0)
    width, height = image.evaluate("(image) => [image.naturalWidth, image.naturalHeight]")
    points = page.get_by_role("dialog").locator(".region polygon").get_attribute("points")
    assert [float(value) for value in re.split("[ ,]", points)] == pytest.approx(
        [value for x, y in REGION for value in (x * width, y * height)]
    )
    assert_accessible(page)

    assert_unobscured(get_button(page, "Acknowledge"))
    activate_by_keyboard(get_button(page, "Acknowledge"))
    page.get_by_role("radio", name="Confirmed").check()
    page.get_by_label("Your name").fill("Sam")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Acknowledged by Sam · Confirmed")).to_be_visible()
    assert_accessible(page)
    with zipfile.ZipFile(download_by_keyboard(page, "Export for training")) as archive:
        assert iced in [archive.read(name) for name in archive.namelist()]


def test_report_over_30_days_gives_the_peaks_own_time_and_prints_the_chosen_camera(
    page, iced_camera, busy_camera
):
    since = (datetime.now(UTC) - timedelta(days=30)).isoformat()
    page.goto(f"/#/report?{urlencode({'camera': busy_camera.name, 'since': since})}")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Ice report: {busy_camera.name}")
    page.evaluate(
        "() => { window.print = () => (document.body.dataset.printed = document.querySelector('h1').textContent); }"
    )
    delayed = DelayedRequests(page, "**/v1/report/**")
    page.get_by_label("Camera").select_option(iced_camera.name)
    activate_by_keyboard(get_button(page, "Print"))
    expect(page.get_by_role("heading", level=1)).to_have_count(0)
    delayed.release()
    expect(page.locator("body")).to_have_attribute("data-printed", f"Ice report: {iced_camera.name}")
    expect(get_report_value(page, "Highest coverage")).to_contain_text(iced_camera.get_alert()["at"][11:19])
    expect(get_report_value(page, "Nothing recorded")).to_have_text("30 days in all")
    widths = page.locator(".report dd").evaluate_all("(values) => values.map((value) => value.clientWidth)")
    assert min(widths) > 250
    assert_accessible(page)
    page.emulate_media(media="print")
    expect(page.get_by_role("navigation")).to_be_hidden()
    expect(page.get_by_alt_text("Frame of event")).not_to_have_js_property("naturalWidth", 0)


def test_report_counts_blindness_and_alerts_that_began_before_its_period(page, create_camera):
    camera = create_camera(DARK_IMAGE)
    with fail_requests(page, "**/v1/report/**"):
        page.goto(f"/#/report?{urlencode({'camera': camera.name, 'since': datetime.now(UTC).isoformat()})}")
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    get_button(page, "Try again").click()
    expect(page.get_by_role("heading", name="0 events")).to_be_visible()
    expect(get_report_value(page, "Could not assess")).to_contain_text("1 time")
    expect(get_report_value(page, "Not acknowledged")).to_contain_text("1 alert")
    expect(page.locator("figcaption")).to_contain_text("Nothing could be assessed")
