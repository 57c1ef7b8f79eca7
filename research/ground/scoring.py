"""Scores the served model's answers against measured ice."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from research.ground.dataset import Hour
from wingice.domain.ground import GroundConditions
from wingice.domain.severity import Severity
from wingice.severity.ground.boosters import HourlyEstimator
from wingice.severity.ground.model import GroundIcingModel


def predict_held_out(
    hours: Sequence[Hour], folds: Mapping[int, HourlyEstimator], rewrite: Callable[[str], str]
) -> list[Severity]:
    """Answer each hour from its own report, with the estimator that did not see its winter."""
    answers: dict[int, Severity] = {}
    for winter, estimator in folds.items():
        indices = [index for index, hour in enumerate(hours) if hour.winter == winter]
        rows = [GroundConditions(rewrite(hours[index].report.text), 3600) for index in indices]
        answers.update(zip(indices, GroundIcingModel(estimator).predict(rows), strict=True))
    return [answers[index] for index in range(len(hours))]


def score_answers(hours: Sequence[Hour], answers: Sequence[Severity]) -> dict[str, float]:
    """An iced hour has 0.25 mm or more, and a quiet hour has not even a trace."""
    ice_mm = np.array([hour.ice_mm for hour in hours])
    is_iced, is_quiet = ice_mm > 0, np.array([not hour.has_ice for hour in hours])
    is_typical_quiet = is_quiet & np.array([hour.is_whole_winter for hour in hours])
    thickness_mm = np.array([answer.max_thickness_mm for answer in answers])
    probability = np.array([answer.ice_probability for answer in answers])
    low_mm, high_mm = np.array([answer.max_thickness_interval_mm for answer in answers]).T
    levels = np.array([answer.level for answer in answers])
    is_warned = ~np.isin(levels, ["none", "unknown"])
    days = np.unique([hour.report.station + hour.time_utc[:10] for hour in hours], return_inverse=True)[1]
    measured_mm, predicted_mm = np.bincount(days, ice_mm), np.bincount(days, thickness_mm)
    scores = {
        "hours": len(hours),
        "iced_hours": is_iced.sum(),
        "day_error_mm": np.abs(predicted_mm - measured_mm)[measured_mm > 0].mean(),
        "day_error_mm_of_no_ice": measured_mm[measured_mm > 0].mean(),
        "iced_found_at_10pct_of_quiet": (
            probability[is_iced] > np.quantile(probability[is_quiet], 0.9)
        ).mean(),
        "iced_found_at_10pct_of_whole_winter_quiet": (
            probability[is_iced] > np.quantile(probability[is_typical_quiet], 0.9)
        ).mean(),
        "iced_with_level_none": (levels[is_iced] == "none").mean(),
        "iced_with_level_light_or_more": is_warned[is_iced].mean(),
        "iced_inside_interval": ((low_mm <= ice_mm) & (ice_mm <= high_mm))[is_iced].mean(),
        "quiet_mean_mm": thickness_mm[is_quiet].mean(),
        "quiet_with_level_light_or_more": is_warned[is_quiet].mean(),
        "quiet_with_level_unknown": (levels[is_quiet] == "unknown").mean(),
        "whole_winter_quiet_with_level_light_or_more": is_warned[is_typical_quiet].mean(),
    }
    return {name: round(float(value), 4) for name, value in scores.items()}


def compare_forms(us_answers: Sequence[Severity], icao_answers: Sequence[Severity]) -> dict[str, float]:
    thickness_mm = np.array(
        [[answer.max_thickness_mm for answer in form] for form in (us_answers, icao_answers)]
    )
    probability = np.array(
        [[answer.ice_probability for answer in form] for form in (us_answers, icao_answers)]
    )
    scores = {
        "same_level": np.mean(
            [us.level == icao.level for us, icao in zip(us_answers, icao_answers, strict=True)]
        ),
        "thickness_correlation": np.corrcoef(thickness_mm)[0, 1],
        "thickness_total_ratio": thickness_mm[1].sum() / thickness_mm[0].sum(),
        "probability_mean_difference": np.abs(probability[0] - probability[1]).mean(),
    }
    return {name: round(float(value), 4) for name, value in scores.items()}
