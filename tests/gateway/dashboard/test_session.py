"""Signing in and out, and the static files."""

import re

import httpx
from playwright.sync_api import expect

from tests.gateway.dashboard.browser import (
    activate_by_keyboard,
    assert_accessible,
    fail_requests,
    open_page,
)


def test_viewer_signs_in_by_keyboard_and_gets_no_controls(browser, gateway, device, iced_camera):
    with open_page(browser, gateway.rest, device) as page:
        page.goto(f"/#/camera?name={iced_camera.name}")
        key_input = page.get_by_label("API key")
        expect(key_input).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.get_by_role("alert")).to_contain_text("key")
        assert_accessible(page)
        expect(key_input).to_be_focused()
        key_input.fill(gateway.keys["viewer"])
        page.keyboard.press("Enter")
        expect(page.locator(".view img")).to_be_visible()
        expect(page.get_by_role("button", name=re.compile("^(Draw|Change|Acknowledge( |$))"))).to_have_count(
            0
        )


def test_sign_out_reports_failure_and_on_success_clears_every_tab(page, iced_camera):
    page.goto("/#/photo")
    other_tab = page.context.new_page()
    other_tab.goto(f"/#/record?event={iced_camera.get_alert()['id']}")
    expect(other_tab.get_by_role("dialog")).to_contain_text(iced_camera.name)
    other_tab.route("**/v1/board", lambda _: None)  # never answered, as in a throttled background tab

    with fail_requests(page, "**/v1/session"):
        activate_by_keyboard(page.get_by_role("button", name="Sign out"))
        expect(page.get_by_role("dialog")).to_contain_text("You are still signed in.")
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    for tab in (page, other_tab):
        expect(tab.get_by_label("API key")).to_be_visible()
        assert iced_camera.name not in tab.locator("body").text_content()


def test_expired_session_closes_an_open_event(page, iced_camera):
    page.goto(f"/#/record?event={iced_camera.get_alert()['id']}")
    expect(page.get_by_role("dialog")).to_contain_text(iced_camera.name)
    page.context.clear_cookies()
    expect(page.get_by_label("API key")).to_be_visible()
    assert iced_camera.name not in page.locator("body").text_content()


def test_static_files_are_revalidated_and_limited_to_the_dashboard(gateway):
    with httpx.Client(base_url=gateway.rest) as client:
        etag = client.get("/static/core/form.js").raise_for_status().headers["etag"]
        assert client.get("/static/core/form.js", headers={"if-none-match": etag}).status_code == 304
        assert client.get("/static/app.js", headers={"if-none-match": etag}).status_code == 200
        assert client.get("/static/..%2Fstatic_files.py").status_code == 404
        assert client.get("/").headers["cache-control"] == "no-store"
