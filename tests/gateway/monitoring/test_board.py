"""Conditions, the exposure clock and removal."""

import pytest

from tests.gateway.monitoring.simulation import make_image
from wingice.domain.conditions import Conditions
from wingice.domain.request import SegmentOptions
from wingice.errors import InvalidInput, NotFound
from wingice_gateway.monitoring import board

pytestmark = pytest.mark.anyio
FLIGHT = {"setup": "paper", "lwc_g_m3": 1, "mvd_um": 20}


async def predict_thickness_mm(gateway, **fields):
    return (await gateway.pipeline.predict_severity(Conditions(**FLIGHT | fields))).max_thickness_mm


async def send_flight_frame(gateway, **fields):
    return (await gateway.send_frames("B", **FLIGHT | fields)).severity


async def start_clock(gateway):
    assert "has not been started" in (await send_flight_frame(gateway)).reason
    await gateway.change_camera(exposure="start")


async def test_operator_condition_leaves_the_other_values_to_the_frames(gateway):
    await send_flight_frame(gateway, exposure_min=1, static_temperature_c=-2)
    view = await gateway.change_camera(conditions={"lwc_g_m3": 0.5})
    assert view.board_conditions == {"lwc_g_m3": 0.5} and view.source_conditions["lwc_g_m3"] == 1
    later = {"exposure_min": 9, "static_temperature_c": -20}
    severity = await send_flight_frame(gateway, **later)
    assert severity.max_thickness_mm == await predict_thickness_mm(gateway, lwc_g_m3=0.5, **later)


async def test_conditions_merge_with_earlier_ones_unless_replaced(gateway):
    await send_flight_frame(gateway)
    await gateway.change_camera(conditions={"lwc_g_m3": 0.5})
    assert (await gateway.change_camera(conditions={"mvd_um": 30})).board_conditions == {
        "lwc_g_m3": 0.5,
        "mvd_um": 30,
    }
    view = await gateway.change_camera(conditions={"aoa_deg": 2}, replace_conditions=True)
    assert view.board_conditions == {"aoa_deg": 2} and view.conditions["lwc_g_m3"] == 1


async def test_incomplete_conditions_reject_a_change_but_never_a_frame(gateway):
    await gateway.send_frames("B", parked=True)
    with pytest.raises(InvalidInput, match="mvd_um"):
        await gateway.change_camera(conditions={"lwc_g_m3": 0.5})
    await send_flight_frame(gateway)
    await gateway.change_camera(conditions={"lwc_g_m3": 0.5})
    result = await gateway.send_frames("II", parked=True)
    assert result.verdict == "ice_detected" and "mvd_um" in result.severity.reason


@pytest.mark.parametrize("is_set_by_operator", [True, False])
async def test_conditions_changed_during_an_outage_apply_from_the_change(gateway, is_set_by_operator):
    await start_clock(gateway)
    await send_flight_frame(gateway)
    gateway.time.elapsed_s += 120
    if is_set_by_operator:
        await gateway.change_camera(conditions={"lwc_g_m3": 0})
        gateway.time.elapsed_s += 300
    severity = await send_flight_frame(gateway, lwc_g_m3=0)
    assert severity.max_thickness_mm == pytest.approx(
        await predict_thickness_mm(gateway, exposure_s=120), rel=1e-3
    )


async def test_severity_outage_keeps_the_prediction_and_loses_no_ice(gateway):
    await start_clock(gateway)
    gateway.time.elapsed_s += 60
    before = await send_flight_frame(gateway)
    gateway.severity_backend.is_down = True
    gateway.time.elapsed_s += 60
    await send_flight_frame(gateway, lwc_g_m3=0)
    view = await gateway.get_view()
    assert (view.disagreement, view.unavailable) == (True, ["severity"])
    assert view.severity.max_thickness_mm == before.max_thickness_mm
    gateway.severity_backend.is_down = False
    gateway.time.elapsed_s += 60
    severity = await send_flight_frame(gateway, lwc_g_m3=0)
    assert severity.max_thickness_mm == pytest.approx(
        await predict_thickness_mm(gateway, exposure_s=120), rel=1e-3
    )


async def test_fluctuating_conditions_grow_the_ice_of_steady_ones(gateway):
    await start_clock(gateway)
    for index in range(60):
        gateway.time.elapsed_s += 3
        severity = await send_flight_frame(gateway, airspeed_m_s=67 + index % 2 / 10)
    assert severity.max_thickness_mm == pytest.approx(
        await predict_thickness_mm(gateway, exposure_s=180), rel=0.01
    )


@pytest.mark.parametrize("stated_exposure", [{}, {"exposure_min": 6}])
async def test_reset_gives_zero_thickness(gateway, stated_exposure):
    await start_clock(gateway)
    gateway.time.elapsed_s += 60
    assert (await send_flight_frame(gateway, **stated_exposure)).max_thickness_mm > 1
    view = await gateway.change_camera(exposure="reset")
    gateway.time.elapsed_s += 1
    for severity in (view.severity, await send_flight_frame(gateway, **stated_exposure)):
        assert (severity.level, severity.max_thickness_mm) == ("none", 0)


async def test_stated_exposure_counts_from_the_reset_until_reverted(gateway):
    await send_flight_frame(gateway, exposure_min=6)
    await gateway.change_camera(exposure="reset")
    for expected_min in (2, 8):
        severity = await send_flight_frame(gateway, exposure_min=8)
        assert severity.max_thickness_mm == await predict_thickness_mm(gateway, exposure_min=expected_min)
        await gateway.change_camera(exposure=None)


async def test_reset_ends_when_the_source_starts_a_new_run(gateway):
    await send_flight_frame(gateway, exposure_min=6)
    await gateway.change_camera(exposure="reset")
    for exposure_min in (1, 7):
        severity = await send_flight_frame(gateway, exposure_min=exposure_min)
        assert severity.max_thickness_mm == await predict_thickness_mm(gateway, exposure_min=exposure_min)


async def test_clock_past_a_day_keeps_its_ice(gateway):
    await start_clock(gateway)
    gateway.time.elapsed_s += 2 * 86_400
    severity = await send_flight_frame(gateway)
    assert severity.level == "severe" and "first day" in severity.notes[0]


async def test_site_weather_applies_to_a_parked_camera_even_after_a_reset(gateway):
    gateway.board.get_site_weather = lambda site: {
        "metar": "KBOS 101254Z 04010KT 2SM FZRA OVC005 M02/M03 A2992"
    }
    await gateway.send_frames("B", parked=True)
    await gateway.change_camera(exposure="reset")
    assert (await gateway.send_frames("B", parked=True)).disagreement


@pytest.mark.parametrize("step_s", [-3600, 3600])
async def test_wall_clock_step_changes_no_exposure_even_over_a_restart(create_gateway, step_s):
    async with create_gateway().run() as gateway:
        await start_clock(gateway)
        gateway.time.elapsed_s += 600
        gateway.time.wall_offset_s = step_s
        assert (await send_flight_frame(gateway)).max_thickness_mm == await predict_thickness_mm(
            gateway, exposure_s=600
        )
    gateway.time.elapsed_s += 60
    async with create_gateway().run() as gateway:
        assert (await gateway.get_view()).exposure_s == 660


async def test_removed_camera_returns_with_its_conditions_clock_and_episode(gateway):
    await gateway.send_frames("I", **FLIGHT)
    before = await gateway.change_camera(conditions={"lwc_g_m3": 0.5}, exposure="start")
    await gateway.subsystem.remove_camera("stand", "key")
    gateway.time.elapsed_s += 60
    assert await gateway.board.list_views() == []
    with pytest.raises(NotFound):
        await gateway.get_view()
    await send_flight_frame(gateway)
    view = await gateway.get_view()
    assert (view.board_conditions, view.exposure_s, view.icing_since) == (
        {"lwc_g_m3": 0.5},
        60,
        before.icing_since,
    )
    assert gateway.list_events("removed")[0].note.endswith("conditions, exposure clock, open icing episode.")
    assert len(gateway.list_events("change")) == 1


async def test_board_lists_ice_first_even_without_signal_and_marks_low_confidence(gateway):
    await gateway.send_frames("I", "4 iced, then silent")
    gateway.time.elapsed_s += 10
    for letter, name in (("B", "1 bare"), ("b", "2 uncertain"), ("D", "3 dark")):
        await gateway.send_frames(letter, name)
    views = await gateway.board.list_views()
    assert [(view.name[0], view.low_confidence) for view in views] == [
        ("4", False),
        ("3", False),
        ("2", True),
        ("1", False),
    ]
    assert views[0].reasons == ["no_signal"] and views[0].ice_last_seen_at == views[0].icing_since


@pytest.mark.parametrize("setup", ["secret-stand", "secret-stan"])
async def test_camera_key_cannot_learn_another_cameras_name(gateway, setup):
    await gateway.send_frames("B", "secret-stand", parked=True)
    with pytest.raises(InvalidInput, match=f"no setup named '{setup}'. Use `paper`"):
        await gateway.board.assess_frame(
            "stand", make_image("B"), SegmentOptions(setup=setup), is_camera_key=True
        )


async def test_board_rejects_a_camera_past_its_limit_until_one_is_removed(gateway, monkeypatch):
    monkeypatch.setattr(board, "MAX_CAMERAS", 2)
    for name in "ab":
        await gateway.send_frames("B", name)
    with pytest.raises(InvalidInput, match="limit of 2 cameras"):
        await gateway.send_frames("B", "c")
    await gateway.subsystem.remove_camera("a", "key")
    await gateway.send_frames("B", "c")
