"""The state machine, on simulated time. A script has one letter for each period; a space is no frame."""

import random

import pytest

from wingice.domain.severity import Severity
from wingice_gateway.cameras.machine import advance_time, apply_frame, remove_camera
from wingice_gateway.cameras.reading import Reading
from wingice_gateway.cameras.settings import SourceSettings
from wingice_gateway.cameras.state import CameraState

START_S = 1000.0
READINGS = {
    "I": Reading(verdict="ice_detected", coverage=0.2, extent="partial"),
    "i": Reading(verdict="ice_detected", coverage=0.004, extent="small"),
    "B": Reading(verdict="no_ice_seen", coverage=0),
    "b": Reading(verdict="no_ice_seen", coverage=0, confidence=0.55, low_confidence=True),
    "D": Reading(verdict="cannot_assess", reasons=["too_dark"]),
    "F": Reading(verdict="cannot_assess", reasons=["frozen_feed"]),
}
LETTERS = {"ice_detected": "I", "no_ice_seen": "B", "cannot_assess": "?"}


class Simulation:
    """`displayed` has the board's verdict after each period."""

    def __init__(self, script="", period_s=1.0, **state_fields):
        self.state, self.now_s = CameraState(seen_s=START_S, **state_fields), START_S
        self.period_s, self.displayed, self.transitions = period_s, "", []
        self.run(script)

    def run(self, script, captured_times_s=None):
        for index, letter in enumerate(script):
            self.step(READINGS.get(letter), captured_times_s[index] if captured_times_s else None)
        return self.displayed[-len(script) :]

    def step(self, reading, captured_at_s=None):
        if reading:
            self.state, transitions = apply_frame(self.state, reading, self.now_s, captured_at_s)
        else:
            self.state, transitions = advance_time(self.state, self.now_s)
        self.transitions += transitions
        self.displayed += LETTERS[self.state.get_displayed_reading(self.now_s).verdict]
        self.now_s += self.period_s

    def list_alerts(self):
        changes = (each for each in self.transitions if each.kind == "change" and not each.repeated)
        return "".join(LETTERS[each.reading.verdict] for each in changes)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("I", "I"),
        ("BBII", "BB?I"),
        ("BBIBIBIB", "BB??IIII"),
        ("BBBBDDBBBBDDDBBBBB", "BBBBBBBBBBBB?????B"),
        ("IIDDDII", "IIII?II"),
        ("BBF", "BB?"),
        ("BBB    B", "BBBBBB?B"),
        ("III      ", "IIIIII???"),
    ],
)
def test_displayed_verdict_follows_worked_cases(script, expected):
    assert Simulation(script).displayed == expected


@pytest.mark.parametrize("cycle", ["IDDBDD", "IBBB", "I" + "B" * 25])
def test_recurring_ice_opens_one_episode(cycle):
    simulation = Simulation("BBB" + cycle * 10)
    assert set(simulation.displayed[3 + len(cycle) :]) == {"I"}
    assert simulation.list_alerts().count("I") == 1


@pytest.mark.parametrize("cycle", ["DDB", "DB", "DDDBBB"])
def test_mostly_poor_frames_end_no_ice_seen_with_one_alert(cycle):
    simulation = Simulation("BBB" + cycle * 20)
    assert set(simulation.displayed[8:]) == {"?"} and simulation.list_alerts() == "B?"


def test_single_ice_frame_is_recorded_and_displayed_without_an_alert():
    simulation = Simulation("BBIBBBBBB")
    assert simulation.displayed == "BB?????BB" and simulation.state.ice_seen_s == START_S + 2
    assert [each.kind for each in simulation.transitions] == ["change", "unconfirmed_ice"]


@pytest.mark.parametrize("period_s", [0.1, 1, 10])
def test_one_poor_frame_a_minute_raises_no_alert(period_s):
    minute = "B" * round(60 / period_s - 1) + "D"
    simulation = Simulation(minute * 5, period_s, stated=SourceSettings(period_s=period_s))
    assert set(simulation.displayed) == {"B"} and simulation.list_alerts() == "B"


@pytest.mark.parametrize("interruption", ["", " " * 5, " " * 600, "DDD", "F"])
def test_episode_closes_only_after_30_s_of_good_frames(interruption):
    simulation = Simulation("iii" + "B" * 20 * bool(interruption) + interruption)
    assert "B" not in simulation.run("B" * 29)
    assert simulation.run("B" * 8).endswith("B") and simulation.state.episode is None


def test_fast_camera_needs_the_same_durations_as_a_slow_one():
    assert set(Simulation("I" + "D" * 10 + "I" + "B" * 290, period_s=0.1).displayed) == {"I"}


def test_low_confidence_frames_take_four_times_as_long_to_close_an_episode():
    assert Simulation("II" + "b" * 125).displayed.index("B") == 1 + 120


def test_dropouts_keep_the_episode_and_raise_no_further_alert():
    simulation = Simulation(("I" * 100 + " " * 20) * 6)
    assert simulation.state.episode.started_s == START_S and simulation.list_alerts() == "I?"
    assert [each.kind for each in simulation.transitions].count("ice_resumed") == 5


def test_removal_keeps_the_episode():
    simulation = Simulation("II")
    simulation.state = remove_camera(simulation.state, simulation.now_s)
    assert simulation.run("   BB") == "???II" and simulation.list_alerts() == "I"


def test_growing_ice_is_one_alert_and_one_worsened_event():
    generator = random.Random(1)
    onset = "".join("i" if generator.random() < 0.15 + second / 200 else "B" for second in range(200))
    transitions = Simulation("B" * 20 + onset + "I" * 20).transitions
    assert [(each.kind, each.reading.extent) for each in transitions] == [
        ("change", None),
        ("unconfirmed_ice", "small"),
        ("change", "small"),
        ("worsened", "partial"),
    ]


@pytest.mark.parametrize("start", ["BBB", "B" * 60])
def test_dropouts_do_not_lengthen_the_signal_timeout(start):
    assert Simulation(start + (" " * 12 + "B") * 3).run("    ") == "BBB?"


def test_slow_cameras_period_is_learnt_unless_it_is_stated():
    script = ("B" + " " * 59) * 6
    assert set(Simulation(script).displayed[180:]) == {"B"}
    assert Simulation(script, stated=SourceSettings(period_s=1)).displayed[-56:] == "?" * 56


def test_one_short_gap_does_not_hide_a_slow_cameras_period():
    assert set(Simulation("B  " + ("B" + " " * 59) * 6).displayed[183:]) == {"B"}


def test_unobserved_gap_is_recorded_with_the_next_frame():
    transitions = apply_frame(Simulation("B").state, READINGS["B"], START_S + 600)[1]
    assert [(each.reading.reasons, each.at_s - START_S) for each in transitions] == [
        (["no_signal"], 3.5),
        ([], 600),
    ]


def test_listed_camera_that_never_sends_is_reported_once():
    assert Simulation(" " * 60).list_alerts() == "?"


def test_predicted_ice_remains_while_the_severity_model_is_down():
    predicted = {"severity": Severity(level="heavy", max_thickness_mm=20), "disagreement": True}
    unavailable = {"severity": Severity(level="unknown"), "unavailable": ["severity"]}
    simulation = Simulation()
    simulation.step(READINGS["B"].model_copy(update=predicted))
    for pause in ("", " " * 10):
        simulation.run(pause)
        simulation.step(READINGS["B"].model_copy(update=unavailable))
        reading = simulation.state.reading
        assert (reading.severity.level, reading.disagreement, reading.unavailable) == (
            "heavy",
            True,
            ["severity"],
        )


@pytest.mark.parametrize(("first_time_s", "clearing_s"), [(100, 600), (0, 30)])
def test_frames_older_than_the_ice_do_not_clear_it_unless_the_clock_restarted(first_time_s, clearing_s):
    simulation = Simulation()
    simulation.run("III", [1000, 1001, 1002])
    displayed = simulation.run("B" * 610, range(first_time_s, first_time_s + 610))
    assert displayed.index("B") == pytest.approx(clearing_s, abs=1)


@pytest.mark.parametrize(("second_sender", "expected"), [("I", "I"), ("B", "?")])
def test_two_senders_with_one_name_never_give_no_ice_seen(second_sender, expected):
    simulation = Simulation(period_s=0.5)
    times_s = [start_s + second for second in range(60) for start_s in (5000, 40)]
    assert set(simulation.run(("B" + second_sender) * 60, times_s)[8:]) == {expected}
    assert simulation.state.source_clock.has_duplicate_sender(simulation.now_s)


def test_looping_source_is_not_taken_for_two_senders():
    assert set(Simulation().run("B" * 60, [second % 5 for second in range(60)])) == {"B"}


@pytest.mark.parametrize("seed", range(40))
def test_random_script_satisfies_the_invariants(seed):
    generator = random.Random(seed)
    alphabets = ["B", "B", "BBBBBBBBBD", "BD", "D", " ", "B ", "I", "IiBD ", "BBBBBBBBBBBi", "b", "F"]
    runs = (generator.choices(generator.choice(alphabets), k=generator.randint(1, 45)) for _ in range(30))
    script = "".join(letter for run in runs for letter in run)
    simulation, alert_count = Simulation(stated=SourceSettings(period_s=1)), 0
    for index, letter in enumerate(script):
        had_episode = simulation.state.episode is not None
        displayed, history = simulation.run(letter), script[: index + 1]
        alert_count += simulation.state.episode is not None and not had_episode
        since_ice = history.replace("i", "I").rpartition("I")[2]
        if displayed == "B":
            assert simulation.state.episode is None
            assert "B" in history[-6:].upper() and "I" not in history[-5:].upper()
            assert history[-6:].count("D") < 3 or " " * 3 in history[-9:]
        if had_episode and simulation.state.episode is None:
            assert since_ice.upper().count("B") + since_ice.count(" ") >= 30
            assert not any(interruption in since_ice[-30:] for interruption in ("DDD", "F", "    "))
        if history[-2:].upper() == "II":
            assert displayed == "I"
    assert simulation.list_alerts().count("I") == alert_count
    assert "II" not in simulation.list_alerts().replace("?", "")
