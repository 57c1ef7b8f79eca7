"""The inputs of the ground icing boosters. None identifies a station, a date or a time of day."""

import math

from wingice.domain.metar import FROZEN_PRECIPITATION, WeatherReport
from wingice.physics.properties import compute_vapour_pressure_pa

_NAN = math.nan
_UNLIMITED_HEIGHT_M = 4000.0  # automatic stations report no higher cloud
_UNLIMITED_VISIBILITY_M = 16_000.0

# Each feature, with the sign of its monotone constraint.
FEATURES = {
    "temperature_c": 0,
    "wet_bulb_c": 0,
    "dew_point_spread_k": -1,
    "frost_point_spread_k": -1,
    "dew_point_c": 0,
    "frost_point_c": 0,
    "wind_m_s": 0,
    "visibility_m": 0,
    "ceiling_m": 0,
    "cloud_base_m": 0,
    "cloud_oktas": 0,
    "is_variable": 0,
    "fog_flux": 1,
    "freezing_liquid": 1,
    "freezing_liquid_minutes": 1,
    "freezing_liquid_mm": 1,
    "liquid": 0,
    "liquid_minutes": 0,
    "unknown_minutes": 0,
    "snow": 0,
    "snow_minutes": 0,
    "ice_pellets": 0,
    "obscuration": 1,
    "precipitation_mm": 0,
    "has_remarks": 0,
}


def compute_frost_point_c(dew_point_c: float) -> float:
    """Return the temperature at which the air saturates over ice, by Magnus's formula."""
    if dew_point_c >= 0:
        return dew_point_c
    log_ratio = 17.62 * dew_point_c / (243.12 + dew_point_c)
    return 272.62 * log_ratio / (22.46 - log_ratio)


def compute_wet_bulb_c(temperature_c: float, dew_point_c: float) -> float:
    """Solve the psychrometric equation, linearized between the two temperatures, at 1000 hPa."""
    mean_c = (temperature_c + dew_point_c) / 2
    slope_pa_k = compute_vapour_pressure_pa(mean_c) * 4283.8 / (243.12 + mean_c) ** 2
    return (66.0 * temperature_c + slope_pa_k * dew_point_c) / (66.0 + slope_pa_k)


def _get_minutes(report: WeatherReport, *codes: str) -> float:
    """Return for how much of the past hour any of `codes` fell. Without a begin time, it is all of it."""
    return min(sum(report.recent_minutes.get(code, 60 * (code in report.weather)) for code in codes), 60)


def _get_height_m(report: WeatherReport, height_m: float | None) -> float:
    if height_m is None:
        return _NAN if report.cloud_oktas is None else _UNLIMITED_HEIGHT_M
    return min(height_m, _UNLIMITED_HEIGHT_M)


def compute_features(report: WeatherReport) -> list[float]:
    """Return the values of `FEATURES`, with NaN for a missing group."""
    weather = report.weather
    temperature_c = _NAN if report.temperature_c is None else report.temperature_c
    dew_point_c = _NAN if report.dew_point_c is None else min(temperature_c, report.dew_point_c)
    wind_m_s = _NAN if report.wind_m_s is None else report.wind_m_s
    visibility_m = _NAN if report.visibility_m is None else min(report.visibility_m, _UNLIMITED_VISIBILITY_M)
    frost_point_c = compute_frost_point_c(dew_point_c)
    precipitation_mm = report.precipitation_mm
    if precipitation_mm is None:
        precipitation_mm = -1.0 if report.has_remarks else _NAN  # 0 is a trace, and -1 is none
    freezing_minutes = _get_minutes(report, "FZRA", "FZDZ", "FZUP")
    snow_minutes = _get_minutes(report, "SN", "SG", "GS")
    is_falling = not FROZEN_PRECIPITATION.isdisjoint(weather) or "RA" in weather
    measured = [
        temperature_c,
        temperature_c if math.isnan(dew_point_c) else compute_wet_bulb_c(temperature_c, dew_point_c),
        temperature_c - dew_point_c,
        temperature_c - frost_point_c,
        dew_point_c,
        frost_point_c,
        wind_m_s,
        visibility_m,
        _get_height_m(report, report.ceiling_m),
        _get_height_m(report, report.cloud_base_m),
        _NAN if report.cloud_oktas is None else report.cloud_oktas,
        report.is_variable,
        # Fog water goes as visibility ** -1.14 (Kunkel, 1984), and the wind carries it to the surface.
        0.0 if is_falling else (wind_m_s + 0.5) * (max(visibility_m, 100) / 1000) ** -1.14,
    ]
    present_weather = [
        max(weather.get("FZRA", 0), weather.get("FZDZ", 0), weather.get("FZUP", 0)),
        freezing_minutes,
        0.0
        if not freezing_minutes
        else precipitation_mm * freezing_minutes / max(freezing_minutes + snow_minutes, 60),
        max(weather.get("RA", 0), weather.get("DZ", 0)),
        _get_minutes(report, "RA", "DZ"),
        _get_minutes(report, "UP"),
        max(weather.get("SN", 0), weather.get("SG", 0), weather.get("GS", 0)),
        snow_minutes,
        _get_minutes(report, "PL"),
        2 if "FG" in weather or "FZFG" in weather else 1 if "BR" in weather else 0,
    ]
    if not report.weather_observed and not weather:
        present_weather = [_NAN] * len(present_weather)
    return [*measured, *present_weather, precipitation_mm, report.has_remarks]
