"""The served ground icing model: a parked aircraft's conditions in, graded ice out."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from wingice.domain.ground import GroundConditions
from wingice.domain.metar import (
    FROZEN_PRECIPITATION,
    LIQUID_PRECIPITATION,
    WeatherReport,
    compute_report_minutes,
    parse_reports,
)
from wingice.domain.severity import IceKind, IceType, Severity, classify_thickness
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.severity.ground import physics
from wingice.severity.ground.boosters import MAX_TEMPERATURE_C, HourlyEstimator, HourlyIce

DEFAULT_EXPOSURE_S = 3600.0
_MAX_REPORT_GAP_H = 2.5
_CHUNK_ROWS = 2048
_FREEZING_CODES = frozenset({"FZRA", "FZDZ", "FZUP", "FZFG"})
_SETTLING_CODES = FROZEN_PRECIPITATION | {"BLSN", "DRSN"}
_ICE_TYPES: dict[IceKind, IceType | None] = {
    "frost": None,
    "freezing_fog": "rime",
    "freezing_drizzle": "glaze",
    "freezing_rain": "glaze",
    "rain_on_cold_soaked_wing": "glaze",
}


class _Period(NamedTuple):
    """A part of the exposure, and the report that describes it."""

    report: WeatherReport
    duration_h: float
    follows_gap: bool = False


class _Source(NamedTuple):
    """The mechanism that gives most ice in a period."""

    ice: HourlyIce
    kind: IceKind
    is_calibrated: bool = True


class GroundIcingModel:
    """Thread safe. Uses the bundled boosters unless `estimator` is given."""

    def __init__(self, estimator: HourlyEstimator | None = None) -> None:
        self._estimator = estimator or HourlyEstimator.load(BUNDLED_MODELS_DIRECTORY / "severity")
        self.hash = self._estimator.hash

    def predict(self, rows: Sequence[GroundConditions]) -> list[Severity]:
        """Return one result per row, in order. Raises InvalidConditions for an unreadable report."""
        results = []
        for chunk in itertools.batched(rows, _CHUNK_ROWS, strict=False):
            timelines = [_divide_exposure(conditions) for conditions in chunk]
            estimates = iter(
                self._estimator.estimate_hours([p.report for periods in timelines for p in periods])
            )
            for conditions, periods in zip(chunk, timelines, strict=True):
                sources = [
                    _select_source(p.report, next(estimates), conditions.skin_temperature_c) for p in periods
                ]
                results.append(self._build_severity(conditions, periods, sources))
        return results

    def _build_severity(
        self, conditions: GroundConditions, periods: list[_Period], sources: list[_Source]
    ) -> Severity:
        calibration = self._estimator.calibration
        thickness_mm = low_mm = high_mm = hazard = 0.0
        for period, (ice, _, _) in zip(periods, sources, strict=True):
            thickness_mm += ice.rate_mm_h * period.duration_h
            low_mm += ice.low_mm_h * period.duration_h
            high_mm += ice.high_mm_h * period.duration_h
            # Successive hours are correlated, so hazards add as a p-norm.
            hazard += (
                -math.log1p(-min(ice.probability, 0.999))
            ) ** calibration.hazard_exponent * period.duration_h
        thickness_mm = round(thickness_mm, 4)
        exposure_h = sum(period.duration_h for period in periods)
        peak_probability = max(source.ice.probability for source in sources)
        is_likely = peak_probability >= calibration.warning_probability or any(
            _is_freezing(p.report) for p in periods
        )

        level = classify_thickness(thickness_mm)
        if level == "none" and is_likely and exposure_h:
            level = "light"
        caveats = _list_caveats(conditions, periods)
        if level == "none" and not caveats:
            if peak_probability >= calibration.exclusion_probability or is_likely:
                caveats = ["This weather can form ice, so ice is not excluded."]
            elif conditions.skin_temperature_c is None and any(
                physics.allows_radiation_frost(p.report) for p in periods
            ):
                caveats = [
                    "In clear, calm and humid air a wing can frost at night. Measure its skin temperature."
                ]
        reason = None
        if caveats and (level == "none" or conditions.metar is None):
            level, reason = "unknown", caveats.pop(0)

        _, main_source = max(
            zip(periods, sources, strict=True), key=lambda p: p[0].duration_h * p[1].ice.rate_mm_h
        )
        kind = main_source.kind if level not in {"none", "unknown"} else None
        is_calibrated = all(source.is_calibrated for source in sources)
        return Severity(
            level=level,
            max_thickness_mm=thickness_mm,
            max_thickness_interval_mm=(round(low_mm, 4), round(high_mm, 4)),
            ice_probability=round(-math.expm1(-(hazard ** (1 / calibration.hazard_exponent))), 5),
            ice_kind=kind,
            ice_type=_ICE_TYPES[kind] if kind else None,
            rate_mm_h=round(thickness_mm / exposure_h if exposure_h else sources[-1].ice.rate_mm_h, 4),
            out_of_range=[]
            if is_calibrated
            else ["metar" if conditions.skin_temperature_c is None else "skin_temperature_c"],
            assumed={"exposure_s": DEFAULT_EXPOSURE_S} if conditions.exposure_s is None else {},
            notes=caveats + _list_notes(conditions, periods[-1].report),
            reason=reason,
        )


def _divide_exposure(conditions: GroundConditions) -> list[_Period]:
    """The exposure ends at the newest report. Each covers the time since the last, and the oldest the rest."""
    reports = [WeatherReport()] if conditions.metar is None else parse_reports(conditions.metar)
    if (air_temperature_c := conditions.air_temperature_c) is not None:
        reports[-1] = reports[-1]._replace(temperature_c=air_temperature_c)
    remaining_h = (DEFAULT_EXPOSURE_S if conditions.exposure_s is None else conditions.exposure_s) / 3600
    if len(reports) == 1:
        return [_Period(reports[0], remaining_h)]
    gaps_h = [
        (later - earlier) / 60 for earlier, later in itertools.pairwise(compute_report_minutes(reports))
    ]
    periods = []
    for report, gap_h in zip(reversed(reports), reversed([math.inf, *gaps_h]), strict=True):
        duration_h = min(gap_h, remaining_h)
        periods.append(_Period(report, duration_h, gap_h < math.inf and duration_h > _MAX_REPORT_GAP_H))
        remaining_h -= duration_h
        if remaining_h < 1e-9:
            break
    return periods[::-1]


def _select_source(report: WeatherReport, ice: HourlyIce, skin_temperature_c: float | None) -> _Source:
    """A skin temperature can only add ice: a warm skin cools, and its other surfaces are not measured."""
    sources = [_Source(ice, _classify_ice(report))]
    if heavy_rain := physics.estimate_heavy_freezing_rain(report):
        sources.append(_Source(heavy_rain, "freezing_rain", is_calibrated=False))
    if skin_temperature_c is not None and (
        cold_soak := physics.estimate_cold_soak(report, skin_temperature_c)
    ):
        sources.append(_Source(*cold_soak, is_calibrated=False))
    if len(sources) == 1:
        return sources[0]
    upper_envelope = HourlyIce(*map(max, *(source.ice for source in sources), strict=True))
    return max(sources, key=lambda source: source.ice.rate_mm_h)._replace(ice=upper_envelope)


def _is_freezing(report: WeatherReport) -> bool:
    """Return whether the report itself states supercooled water, whatever the boosters estimate."""
    is_cold = report.temperature_c is not None and report.temperature_c <= 0
    return not _FREEZING_CODES.isdisjoint(report.weather) or (
        is_cold and not LIQUID_PRECIPITATION.isdisjoint(report.weather)
    )


def _classify_ice(report: WeatherReport) -> IceKind:
    for codes in (report.weather.keys(), report.recent_minutes.keys()):
        if codes & {"FZRA", "RA", "FZUP", "PL"}:
            return "freezing_rain"
        if codes & {"FZDZ", "DZ", "UP"}:
            return "freezing_drizzle"
        if codes & {"FZFG", "FG"}:
            return "freezing_fog"
    if (report.ceiling_m or math.inf) > 600 and report.ceiling_m != 0:
        return "frost"
    # Automatic stations seldom report drizzle: it shows as ice under a low overcast.
    return "freezing_fog" if (report.visibility_m or math.inf) < 1700 else "freezing_drizzle"


def _list_caveats(conditions: GroundConditions, periods: list[_Period]) -> list[str]:
    """Return each reason that forbids the level `none`."""
    if conditions.metar is None:
        return ["A temperature alone does not show precipitation or humidity. Pass metar."]
    caveats = []
    if conditions.metar_is_stale:
        caveats.append("The weather report is stale, so the present weather is not known.")
    for report, _, follows_gap in periods:
        codes = report.weather.keys() | report.recent_minutes.keys()
        is_warm = report.temperature_c is not None and report.temperature_c > MAX_TEMPERATURE_C
        if codes & _SETTLING_CODES or (not is_warm and codes & {"UP", "VCSH", "VCSN", "VCPL"}):
            caveats.append(
                "Snow or other frozen precipitation may lie on the wing. The thickness excludes it."
            )
        if codes & _FREEZING_CODES - report.weather.keys():
            caveats.append("Freezing precipitation ended within the hour, and its ice may remain.")
        if report.temperature_c is None:
            caveats.append("The report has no temperature.")
        elif not is_warm and not report.weather_observed:
            caveats.append("The report's present weather is missing or illegible.")
        if follows_gap:
            caveats.append(f"Reports are more than {_MAX_REPORT_GAP_H:g} h apart during the exposure.")
    return list(dict.fromkeys(caveats))


def _list_notes(conditions: GroundConditions, report: WeatherReport) -> list[str]:
    notes = []
    if conditions.skin_temperature_c is None:
        notes.append(
            "Cold fuel can ice a wing in any weather. That is predicted only from a skin temperature."
        )
    if conditions.air_temperature_c is not None and conditions.metar is not None:
        notes.append(
            f"The air temperature of {conditions.air_temperature_c:.1f} C replaces the newest report's."
        )
    if report.ignored_groups:
        notes.append(f"Groups not understood: {' '.join(report.ignored_groups)[:80]}")
    return notes
