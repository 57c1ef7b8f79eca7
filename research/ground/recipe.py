"""Fits the ground icing boosters, and their calibration on winters that they did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from research.ground.dataset import Hour, convert_to_icao
from wingice.domain.metar import WeatherReport, parse_reports
from wingice.severity.ground.boosters import (
    BOOSTER_NAMES,
    MAX_TEMPERATURE_C,
    Calibration,
    HourlyEstimator,
    compute_margins,
    convert_margins,
)
from wingice.severity.ground.features import FEATURES, compute_features

SCORED_TEMPERATURE_C = 3.0
SEED = 0
_QUIET_HOURS_WARNED = 0.10
_ICED_HOURS_BELOW_EXCLUSION = 0.065
_FORM_WEIGHTS = (1.0, 0.5, 0.15)  # as reported, in ICAO form, and with groups missing
_COMMON_PARAMETERS = {
    "seed": SEED,
    "nthread": 1,
    "subsample": 0.7,
    "colsample_bynode": 0.4,
    "max_bin": 128,
    "monotone_constraints": tuple(FEATURES.values()),
}
_OPTIONAL_GROUPS: tuple[dict[str, Any], ...] = (
    {"wind_m_s": None},
    {"visibility_m": None},
    {"dew_point_c": None},
    {"cloud_oktas": None, "ceiling_m": None, "cloud_base_m": None},
    {"weather": {}, "recent_minutes": {}, "weather_observed": False},
)


def _drop_groups(report: WeatherReport, random: np.random.Generator) -> WeatherReport:
    """Teach the trees where a missing value goes. The data has too few incomplete reports for that."""
    if random.random() < 0.1:
        return WeatherReport(temperature_c=report.temperature_c)
    for missing in (*_OPTIONAL_GROUPS, {"temperature_c": None, "dew_point_c": None}):
        if random.random() < (0.1 if "temperature_c" in missing else 0.3):
            report = report._replace(**missing)
    return report


class TrainingSet:
    """Cold hours, each in three forms. Every form of an hour lies in that hour's winter."""

    def __init__(self, hours: Sequence[Hour]) -> None:
        self.hours = [
            hour
            for hour in hours
            if hour.report.temperature_c is not None and hour.report.temperature_c <= MAX_TEMPERATURE_C
        ]
        random = np.random.default_rng(SEED)
        us_reports = [hour.report for hour in self.hours]
        icao_reports = [parse_reports(convert_to_icao(report.text))[0] for report in us_reports]
        incomplete_reports = [
            _drop_groups(pair[random.integers(2)], random)
            for pair in zip(us_reports, icao_reports, strict=True)
        ]
        forms = (us_reports, icao_reports, incomplete_reports)
        self.features = np.array(
            [[compute_features(report) for report in form] for form in forms], np.float32
        )
        self.ice_mm = np.array([hour.ice_mm for hour in self.hours])
        self.has_ice = np.array([hour.has_ice for hour in self.hours])
        self.winters = np.array([hour.winter for hour in self.hours])
        self.is_scored = self.features[0, :, 0] <= SCORED_TEMPERATURE_C

    def fit_boosters(self, selection: NDArray[np.bool_]) -> list[xgboost.Booster]:
        def fit(
            rows: NDArray[np.bool_], label: NDArray[Any], rounds: int, **parameters: Any
        ) -> xgboost.Booster:
            matrix = xgboost.DMatrix(
                self.features[:, rows].reshape(-1, len(FEATURES)),
                np.tile(label[rows], len(_FORM_WEIGHTS)),
                weight=np.repeat(_FORM_WEIGHTS, rows.sum()),
            )
            return xgboost.train(_COMMON_PARAMETERS | parameters, matrix, rounds)

        is_measurable, logistic = self.ice_mm > 0, "binary:logistic"
        # A trace counts as half a positive, which ranks measurable ice above frost on the probe.
        trace_label = np.where(is_measurable, 1, self.has_ice * 0.5)
        return [
            fit(selection, trace_label, 120, objective=logistic, max_depth=6, eta=0.08, min_child_weight=2),
            fit(
                selection,
                is_measurable * 1.0,
                120,
                objective=logistic,
                max_depth=4,
                eta=0.08,
                min_child_weight=2,
            ),
            fit(
                selection & is_measurable,
                self.ice_mm,
                150,
                objective="reg:gamma",
                max_depth=3,
                eta=0.05,
                min_child_weight=5,
            ),
        ]

    def fit_calibration(self, margins: NDArray[np.float64], selection: NDArray[np.bool_]) -> Calibration:
        """`margins` are out of fold, by booster, form and hour."""
        rows = selection & self.is_scored
        us_margins, ice_mm, has_ice = margins[:, 0, rows], self.ice_mm[rows], self.has_ice[rows]
        platt = LogisticRegression().fit(us_margins[:2].sum(axis=0)[:, None], has_ice)
        calibration = Calibration(
            probability_slope=platt.coef_.item(), probability_intercept=platt.intercept_.item()
        )
        probability, is_iced = convert_margins(us_margins, calibration)[0], ice_mm > 0
        calibration.warning_probability = float(np.quantile(probability[~has_ice], 1 - _QUIET_HOURS_WARNED))
        calibration.exclusion_probability = min(
            float(np.quantile(probability[is_iced], _ICED_HOURS_BELOW_EXCLUSION)),
            calibration.warning_probability,
        )
        calibration.low_ratio = float(np.quantile((ice_mm / np.exp(us_margins[2]))[is_iced], 0.05))
        unit_high_mm = convert_margins(us_margins, calibration)[3]
        calibration.high_ratio = float(np.quantile((ice_mm / unit_high_mm)[is_iced], 0.905))
        hours = [hour for hour, is_selected in zip(self.hours, rows, strict=True) if is_selected]
        calibration.hazard_exponent = _fit_hazard_exponent(hours, probability)
        return calibration

    def cross_validate(self) -> tuple[dict[int, HourlyEstimator], HourlyEstimator]:
        """Return an estimator without each winter, and the one fitted to every winter."""
        margins = np.zeros((len(BOOSTER_NAMES), 2, len(self.hours)))
        fold_boosters = {}
        for winter in np.unique(self.winters).tolist():
            is_held_out = self.winters == winter
            fold_boosters[winter] = self.fit_boosters(~is_held_out)
            for form in range(2):
                margins[:, form, is_held_out] = compute_margins(
                    fold_boosters[winter], self.features[form, is_held_out]
                )

        def build_estimator(boosters: list[xgboost.Booster], selection: NDArray[np.bool_]) -> HourlyEstimator:
            content = {
                name: bytes(booster.save_raw("ubj"))
                for name, booster in zip(BOOSTER_NAMES, boosters, strict=True)
            }
            return HourlyEstimator(content, self.fit_calibration(margins, selection))

        every_hour = np.ones(len(self.hours), bool)
        folds = {
            winter: build_estimator(boosters, self.winters != winter)
            for winter, boosters in fold_boosters.items()
        }
        return folds, build_estimator(self.fit_boosters(every_hour), every_hour)


def _fit_hazard_exponent(hours: Sequence[Hour], probability: NDArray[np.float64]) -> float:
    """Maximize the likelihood of any ice in each half day at each station."""
    keys = [(hour.report.station, hour.time_utc[:10], hour.time_utc[11:13] < "12") for hour in hours]
    groups = np.unique([str(key) for key in keys], return_inverse=True)[1]
    has_ice = np.bincount(groups, [hour.has_ice for hour in hours]) > 0

    def compute_log_likelihood(exponent: float) -> float:
        hazard = np.bincount(groups, (-np.log1p(-probability)) ** exponent) ** (1 / exponent)
        return float(np.where(has_ice, np.log(-np.expm1(-hazard)), -hazard).sum())

    return max((step / 10 for step in range(10, 31)), key=compute_log_likelihood)
