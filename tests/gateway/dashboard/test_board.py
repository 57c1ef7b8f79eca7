"""The board: tiles, alerts and sound."""

import re
import time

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
from tests.gateway.dashboard.cameras import (
    DARK_IMAGE,
    LONG_NAME_PREFIX,
    MARKUP_NAME_PREFIX,
    Camera,
    limit_board,
)


def get_tile(page, camera):
    return page.locator(".tile").filter(has=page.get_by_role("heading", name=camera.name, exact=True))


@pytest.fixture(scope="module")
def apron(create_camera, iced, ice_free):
    """Twelve cameras: the first seven have a problem, and three of those a long name."""
    problems = [create_camera(image, LONG_NAME_PREFIX) for image in (iced, iced, DARK_IMAGE)]
    problems += [create_camera(image) for image in (iced, DARK_IMAGE, DARK_IMAGE, DARK_IMAGE)]
    return problems + [create_camera(ice_free) for _ in range(5)]


@pytest.fixture(scope="module")
def obscured_ice_camera(create_camera, iced):
    camera = create_camera(iced)
    while camera.get_state()["verdict"] != "cannot_assess":
        camera.send_frame(DARK_IMAGE)
        time.sleep(0.3)
    return camera


def test_board_shows_seven_problems_of_twelve_cameras_on_one_screen_with_whole_names(page, device, apron):
    limit_board(page, apron)
    page.goto("/")
    expect(page.locator(".totals")).to_have_text(re.compile("3 ice detected.*4 cannot assess.*5 no ice seen"))
    for camera in apron[:7]:
        assert_unobscured(get_tile(page, camera))
        heading = get_tile(page, camera).get_by_role("heading")
        assert heading.evaluate(
            "(h) => h.scrollWidth <= h.clientWidth && h.scrollHeight <= h.clientHeight + 2"
        )
    last_box = page.locator(".tile").last.bounding_box()
    assert last_box["y"] + last_box["height"] < 1.1 * device["viewport"]["height"]
    assert_accessible(page)


def test_tiles_show_unresolved_ice_and_every_warning_and_expire_when_disconnected(
    page, apron, obscured_ice_camera
):
    holdover = {"state": "running", "remaining_s": 754, "reason": None}
    expected_texts = [
        ({"low_confidence": True}, "Low confidence"),
        ({"unavailable": ["severity"], "disagreement": True}, "Conditions predict iceSeverity unavailable"),
        ({"holdover": holdover}, "Holdover 00:12:34 left"),
        ({"holdover": holdover | {"state": "expired"}}, "Holdover expired"),
        ({"ice_last_seen_at": obscured_ice_camera.get_state()["ice_last_seen_at"]}, "Ice last seen"),
    ]
    cases = list(zip(apron[7:], expected_texts, strict=True))
    limit_board(
        page, [*apron[7:], obscured_ice_camera], {camera.name: fields for camera, (fields, _) in cases}
    )
    page.goto("/")
    ice_seen_time = obscured_ice_camera.get_state()["ice_last_seen_at"][11:19]
    expect(page.locator(".tile").first).to_contain_text(
        f"Ice, now out of viewToo darkIce last seen {ice_seen_time}"
    )
    expect(page.locator(".totals")).to_contain_text("1 ice detected")
    for camera, (_, text) in cases:
        expect(get_tile(page, camera)).to_contain_text(text)

    delayed = DelayedRequests(page, "**/v1/board")
    expect(page.get_by_role("alert")).to_contain_text("Nothing on this page is current")
    expect(page.locator(".tile .badge")).to_have_text(["Not known"] * 6)
    delayed.release()
    expect(page.locator(".totals")).to_contain_text("1 ice detected")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_sound_stays_on_after_a_reload_and_chimes_for_a_new_alert(page, api, device, iced):
    camera = Camera(api, f"Chime {device['color_scheme']}")
    limit_board(page, [camera])
    page.goto("/")
    activate_by_keyboard(page.get_by_role("button", name="Sound off"))
    page.reload()
    page.get_by_role("heading", name="No cameras yet").click()  # the gesture that browsers require for audio
    expect(page.get_by_role("button", name="Sound on")).to_be_visible()
    page.evaluate("() => { OscillatorNode.prototype.stop = () => (document.body.dataset.chimed = 'yes'); }")
    camera.send_frame(iced)
    expect(page.locator("#announcer")).to_contain_text(f"{camera.name}: Ice detected.")
    expect(page.locator("body")).to_have_attribute("data-chimed", "yes")


def test_acknowledge_all_needs_an_answer_for_each_ice_alert_and_omits_later_ones(
    page, api, create_camera, iced
):
    dark, confirmed, skipped = create_camera(DARK_IMAGE), create_camera(iced), create_camera(iced)
    later = Camera(api, f"After {skipped.name}")
    limit_board(page, [dark, confirmed, skipped, later])
    page.goto("/")
    expect(page.locator(".alert-bar")).to_contain_text("3 alerts, 2 for ice")
    activate_by_keyboard(page.get_by_role("button", name="Acknowledge all"))
    later.send_frame(iced)
    expect(page.locator(".alert-bar")).to_contain_text("3 for ice")

    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("2 ice alerts among them")
    type_by_keyboard(dialog.get_by_label("Your name"), "Sam\n")
    expect(dialog.get_by_text("Choose one.")).to_have_count(2)
    assert dark.get_alert()["open"]
    assert_accessible(page)
    for camera, key in ((skipped, "ArrowLeft"), (confirmed, "Space")):
        tab_to(
            dialog.get_by_role("radiogroup", name=f"{camera.name}:").get_by_role("radio", name="Confirmed")
        )
        page.keyboard.press(key)
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)
    assert [camera.get_alert()["open"] for camera in (dark, confirmed, skipped)] == [False, False, True]
    assert (confirmed.get_alert()["outcome"], dark.get_alert()["outcome"]) == ("confirmed", None)
    assert later.list_events("acknowledged") == []


def test_second_acknowledgement_is_reported_and_stored_once_despite_a_failure_and_a_double_click(
    page, api, create_camera, iced
):
    camera, person = create_camera(iced, MARKUP_NAME_PREFIX), "<script>alert(1)</script>"
    alert_id = camera.get_alert()["id"]
    limit_board(page, [camera])
    page.goto("/")
    page.get_by_role("button", name=f"Acknowledge {camera.name}: Ice detected").click()
    api.post("/v1/acknowledgements", json={"ids": [alert_id], "by": person}).raise_for_status()

    dialog = page.get_by_role("dialog")
    dialog.get_by_role("radio", name="False alarm").check()
    dialog.get_by_label("Your name").fill("Sam")
    with fail_requests(page, "**/v1/acknowledgements"):
        page.keyboard.press("Enter")
        assert_unobscured(dialog.get_by_role("alert"))
    delayed = DelayedRequests(page, "**/v1/acknowledgements")
    dialog.get_by_role("button", name="Acknowledge").dblclick()
    delayed.wait_for_request()
    expect(dialog.get_by_role("status")).to_have_text("Saving…")
    delayed.release()
    expect(dialog).to_contain_text(f"{camera.name}: {person} acknowledged this at")
    assert len(delayed.routes) == 1
    events = [event for event in camera.list_events("acknowledged") if event["alert_id"] == alert_id]
    acknowledgements = [(event["by"], event["outcome"]) for event in events]
    assert acknowledgements == [("Sam", "false_alarm"), (person, None)]
