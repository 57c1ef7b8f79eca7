import numpy as np
import pytest

from research.ground.dataset import convert_to_icao, read_hours
from research.ground.recipe import TrainingSet
from research.ground.scoring import compare_forms, predict_held_out, score_answers


@pytest.mark.parametrize(
    ("miles", "metres"),
    [("M1/4SM", "0400"), ("1 1/2SM", "2400"), ("11/16SM", "1100"), ("4SM", "6000"), ("10SM", "9999")],
)
def test_convert_to_icao_gives_metres_hectopascals_and_no_remarks(miles, metres):
    report = f"KMSN 101253Z 09010KT {miles} R36/5000FT BR CLR M02/M03 A2992 RMK AO2 I1003"
    assert convert_to_icao(report) == f"KMSN 101253Z 09010KT {metres} BR NCD M02/M03 Q1013"


def test_recipe_beats_no_ice_on_winters_that_it_did_not_see(shared_data):
    """Three winters keep this quick. `make ground` scores all of them."""
    hours = [hour for hour in read_hours(shared_data / "ground") if hour.winter in {2013, 2016, 2017}]
    training_set = TrainingSet(hours)
    folds, _ = training_set.cross_validate()
    scored_hours = [training_set.hours[index] for index in np.flatnonzero(training_set.is_scored)]
    answers = predict_held_out(scored_hours, folds, str)
    scores = score_answers(scored_hours, answers)
    assert scores["day_error_mm"] < 0.65 * scores["day_error_mm_of_no_ice"]
    assert scores["iced_with_level_none"] <= 0.07 and scores["quiet_mean_mm"] <= 0.01
    assert 0.85 <= scores["iced_inside_interval"] <= 0.95
    assert compare_forms(answers, predict_held_out(scored_hours, folds, convert_to_icao))["same_level"] > 0.85
