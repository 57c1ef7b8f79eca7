"""Selects a holdover table's column from a report, by the notes of the FAA's Holdover Time Guidelines."""

import bisect
from typing import NamedTuple

from wingice.domain.ground import HoldoverWeather, SnowIntensity
from wingice.domain.metar import STATUTE_MILE_M, WeatherReport

# Table 54 of winter 2025-2026: the inclusive upper bound of each row's visibility, in either unit.
_ROW_BOUNDS_SM = (3 / 8, 5 / 8, 7 / 8, 9 / 8, 11 / 8, 13 / 8, 15 / 8, 9 / 4)
_ROW_BOUNDS_M = (600, 1000, 1400, 1800, 2200, 2600, 3000, 3600)
# By (daylight, above -1 C): the first row of moderate, of light and of very light snow.
_FIRST_ROWS = {
    (True, False): (1, 3, 6),
    (True, True): (2, 3, 7),
    (False, False): (2, 6, 8),
    (False, True): (3, 6, 8),
}
_INTENSITIES: tuple[SnowIntensity, ...] = ("heavy", "moderate", "light", "very_light")
_SNOW_COLUMNS: dict[SnowIntensity, HoldoverWeather] = {
    "very_light": "very_light_snow",
    "light": "light_snow",
    "moderate": "moderate_snow",
}
_EXCLUDED_CODES = {
    "PL": "ice pellets",
    "GR": "hail",
    "UP": "precipitation of unknown type",
    "FZUP": "freezing precipitation of unknown type",
}
_LIGHT, _HEAVY = 1, 3


class WeatherClass(NamedTuple):
    """A column, or the reason that none applies."""

    column: HoldoverWeather | None = None
    reason: str | None = None
    snow_intensity: SnowIntensity | None = None
    note: str | None = None


def get_snow_intensity(
    visibility_m: float, temperature_c: float, *, in_miles: bool, daylight: bool
) -> SnowIntensity:
    """The table's bounds in miles and in metres differ slightly, so the report's own unit is used."""
    if in_miles:
        row = bisect.bisect_left(_ROW_BOUNDS_SM, round(visibility_m / STATUTE_MILE_M, 3))
    else:
        row = bisect.bisect_left(_ROW_BOUNDS_M, visibility_m)
    return _INTENSITIES[bisect.bisect_right(_FIRST_ROWS[daylight, temperature_c > -1], row)]


def _exclude(weather: str) -> WeatherClass:
    return WeatherClass(reason=f"No holdover time exists for {weather}.")


def classify_weather(report: WeatherReport, daylight: bool | None) -> WeatherClass:
    weather, temperature_c = report.weather, report.temperature_c
    if temperature_c is None:
        return WeatherClass(reason="The report has no temperature, so no row of the table applies.")
    if not report.weather_observed:
        return WeatherClass(reason="The report's present weather is missing or illegible.")
    if excluded := [name for code, name in _EXCLUDED_CODES.items() if code in weather]:
        return _exclude(excluded[0])
    if "GS" in weather and not report.visibility_in_miles:
        return _exclude("small hail, which GS includes in an ICAO report")

    has_snow = bool(weather.keys() & {"SN", "SG", "GS"})
    has_fog = bool(weather.keys() & {"FG", "BCFG", "PRFG", "MIFG"})
    has_freezing_fog = "FZFG" in weather or (has_fog and temperature_c <= 0)
    if weather.keys() & {"FZRA", "FZDZ"}:
        if has_snow or "FZFG" in weather or weather.keys() & {"IC", "RA"}:
            return _exclude("freezing rain or drizzle mixed with other precipitation or freezing fog")
        if weather.get("FZRA", _LIGHT) > _LIGHT:
            return _exclude("moderate or heavy freezing rain")
        if "FZRA" in weather:
            return WeatherClass("light_freezing_rain")
        return WeatherClass(
            "freezing_drizzle",
            note="Use the light freezing rain time unless drizzle is positively identified.",
        )
    if has_snow:
        return _classify_snow(report, temperature_c, daylight, has_freezing_fog)
    if weather.keys() & {"RA", "DZ"}:
        if temperature_c <= 0:
            return _exclude("rain or drizzle at 0 C and below that is not reported as freezing")
        if weather.get("RA") == _HEAVY:
            return _exclude("heavy rain")
        return WeatherClass("rain_on_cold_soaked_wing", note="This time assumes a cold-soaked wing.")
    if "BLSN" in weather:
        return _exclude("blowing snow without snowfall")
    if has_freezing_fog or "IC" in weather:
        return WeatherClass("freezing_fog")
    if "BR" in weather and temperature_c <= 0:
        return WeatherClass("freezing_fog", note="Mist at 0 C and below is taken as freezing mist.")
    return WeatherClass("active_frost", note="The report has no precipitation.")


def _classify_snow(
    report: WeatherReport, temperature_c: float, daylight: bool | None, has_freezing_fog: bool
) -> WeatherClass:
    if report.visibility_m is None:
        return WeatherClass(reason="The report has no visibility, from which snow intensity is taken.")
    intensity = get_snow_intensity(
        report.visibility_m, temperature_c, in_miles=report.visibility_in_miles, daylight=bool(daylight)
    )
    rain, drizzle = report.weather.get("RA", 0), report.weather.get("DZ", 0)
    if intensity == "heavy":
        result = _exclude("heavy snow, which this visibility indicates")
    elif not rain and not drizzle:
        result = WeatherClass("snow_with_freezing_fog" if has_freezing_fog else _SNOW_COLUMNS[intensity])
    elif _HEAVY in {rain, drizzle} or "FZFG" in report.weather:
        result = _exclude("snow mixed with heavy rain, or with rain and freezing fog")
    elif intensity != "moderate" and rain <= _LIGHT:
        result = WeatherClass("light_freezing_rain")
    else:
        result = WeatherClass("moderate_snow_with_rain")
    note = "Night is assumed for snow intensity. Pass daylight=true by day." if daylight is None else None
    return result._replace(snow_intensity=intensity, note=note)
