"""A ground crew's whole job, in Chromium at phone size."""

import re

import httpx
from playwright.sync_api import expect

from tests import weather
from tests.gateway.dashboard.browser import (
    PHONE,
    assert_accessible,
    assert_unobscured,
    fail_requests,
    open_page,
)
from tests.servers import run_gateway

CAMERAS = "cameras:\n  - {name: Stand 4, site: KMSN, conditions: {parked: true}}\n"


def enter_treatment(page, minutes_ago):
    page.get_by_role("button", name="Enter treatment").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Tail number").fill("n123ab")
    dialog.get_by_label("Fluid").select_option(label="IV, 100%")
    dialog.get_by_label("Final application began").fill(minutes_ago)
    dialog.get_by_label("Your name").fill("Mechanic")
    assert_accessible(page)
    dialog.get_by_role("button", name="Start clock").click()
    expect(dialog).to_be_hidden()


def add_photo(page, surface, image):
    file = {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": image}
    page.get_by_label(f"Add photo: {surface}").set_input_files(file)


def test_crew_treats_inspects_signs_and_finds_inspection_after_restart(browser, tmp_path, iced, ice_free):
    (tmp_path / "cameras.yaml").write_text(CAMERAS)
    flags = ["--cameras=cameras.yaml", f"--holdover-tables={weather.write_holdover_tables(tmp_path)}"]
    report = weather.make_report(weather.FREEZING_RAIN, age_min=20)

    with run_gateway(tmp_path, *flags) as server, open_page(browser, server.rest, PHONE) as page:
        page.goto("/#/ground?stand=Stand%204")
        expect(page.get_by_text("No weather report has arrived.")).to_be_visible()
        httpx.post(f"{server.rest}/v1/weather", json={"metar": report}).raise_for_status()
        expect(page.get_by_text(report)).to_be_visible()
        expect(page.get_by_text("Freezing rain", exact=True)).to_be_visible()

        enter_treatment(page, "0")
        page.get_by_role("link", name="Board").click()
        expect(page.locator(".tile")).to_contain_text(re.compile(r"Holdover 00:(09|10):\d\d left"))
        page.goto("/#/ground?stand=Stand%204")
        enter_treatment(page, "9.95")  # of the table's 10 minutes, so the clock runs out in 3 s
        expect(page.get_by_text("Holdover expired", exact=True)).to_be_visible()
        assert_accessible(page)
        page.get_by_role("link", name="Board").click()
        expect(page.locator(".tile")).to_contain_text("Holdover expired")
        expect(page.locator("#announcer")).to_contain_text("Holdover expired")
        alerts = httpx.get(f"{server.rest}/v1/events", params={"kind": "holdover_expired"}).json()
        assert [(alert["camera"], alert["open"]) for alert in alerts] == [("Stand 4", True)]

        page.goto("/#/inspections")
        page.get_by_label("Tail number", exact=True).fill("N123AB")
        page.get_by_label("Flight").fill("<b>UA 12</b>")
        page.get_by_role("button", name="Start inspection").click()
        expect(
            page.get_by_text("Not covered: left wing, right wing, left stabilizer, right stabilizer.")
        ).to_be_visible()
        with fail_requests(page, "**/photos?*"):
            add_photo(page, "Left wing", iced)
            assert_unobscured(page.get_by_role("alert").filter(has_text="Not added: photo.jpg"))
        page.get_by_role("button", name="Try again").click()
        for index, surface in enumerate(["Right wing", "Right wing", "Left stabilizer"]):
            add_photo(page, surface, ice_free + bytes(index))  # trailing bytes make each file distinct
        expect(page.locator("figure")).to_have_count(4)
        expect(page.locator(".findings")).to_contain_text(
            re.compile("Ice detected.*Not covered:.*right stabilizer")
        )
        assert_accessible(page)

        page.get_by_role("button", name="Sign off").click()
        page.get_by_label("Contamination found", exact=True).check()
        page.get_by_role("button", name="Sign", exact=True).click()
        expect(page.get_by_text("Signed by")).to_be_visible()

    with run_gateway(tmp_path, *flags) as server, open_page(browser, server.rest, PHONE) as page:
        page.goto("/#/inspections")
        page.get_by_label("Find by tail number").fill("n999")
        expect(page.get_by_text("No inspection found.")).to_be_visible()
        page.get_by_label("Find by tail number").fill("n123ab")
        assert_accessible(page)
        page.get_by_role("link", name="N123AB").click()
        page.emulate_media(media="print")
        for text in ("<b>UA 12</b>", report, "Holdover expired", "Contamination found", "Mechanic"):
            expect(page.locator("article")).to_contain_text(text)
        expect(page.locator("figure img")).to_have_count(4)
        for image in page.locator("figure img").all():
            expect(image).not_to_have_js_property("naturalWidth", 0)
        assert len(httpx.get(f"{server.rest}/v1/events", params={"kind": "holdover_expired"}).json()) == 1
