"""Airport reports with the ice that their sensors measured, and the same reports in ICAO form."""

import csv
import gzip
import re
from pathlib import Path
from typing import NamedTuple

from wingice.domain.metar import STATUTE_MILE_M, WeatherReport, parse_reports
from wingice.errors import InvalidConditions

_HUNDREDTH_INCH_MM = 0.254
_HOURLY_ICE = re.compile(r" I1([0-9]{3})\b")
_UNMEASURED = re.compile(r" (?:FZRANO|PNO|I1///)(?!\S)")
_MILES = re.compile(r" M?(?:([0-9]+) ?)??(?:([0-9]+)/([0-9]+))?SM\b")


class Hour(NamedTuple):
    """A routine report, and the ice of the hour before it."""

    report: WeatherReport
    time_utc: str
    winter: int  # the year of its July
    ice_mm: float
    has_ice: bool  # a trace or more
    is_whole_winter: bool  # from a winter kept whole, which has true base rates


def read_rows(data_directory: Path) -> list[dict[str, str]]:
    with gzip.open(data_directory / "reports.csv.gz", "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_hours(data_directory: Path) -> list[Hour]:
    """Return the routine reports whose ice sensor worked."""
    with (data_directory / "stations.csv").open(encoding="utf-8") as file:
        whole_winters = {row["station"]: row["whole_winter"].partition("/") for row in csv.DictReader(file)}
    hours = []
    for row in read_rows(data_directory):
        text, time_utc = row["metar"], row["time_utc"]
        if " SLP" not in text or _UNMEASURED.search(text):
            continue
        try:
            report = parse_reports(text)[-1]
        except InvalidConditions:
            continue
        ice = _HOURLY_ICE.search(text)
        first_day, _, last_day = whole_winters[row["station"]]
        hours.append(
            Hour(
                report,
                time_utc,
                winter=int(time_utc[:4]) - (time_utc[5:7] < "07"),
                ice_mm=int(ice[1]) * _HUNDREDTH_INCH_MM if ice else 0.0,
                has_ice=ice is not None,
                is_whole_winter=first_day <= time_utc[:10] <= last_day,
            )
        )
    return hours


def convert_to_icao(text: str) -> str:
    """Rewrite a US report as ICAO Annex 3 has it: metres, hectopascals, and no remarks."""

    def convert_visibility(match: re.Match[str]) -> str:
        metres = (int(match[1] or 0) + int(match[2] or 0) / int(match[3] or 1)) * STATUTE_MILE_M
        step = 50 if metres < 800 else 100 if metres < 5000 else 1000
        return f" {min(int(metres // step * step), 9999):04d}"

    body = re.sub(r" R[0-9]{2}[LRC]?/\S+", "", text.partition(" RMK")[0])
    body = _MILES.sub(convert_visibility, body).replace(" CLR", " NCD")
    return re.sub(r" A([0-9]{4})\b.*", lambda match: f" Q{int(int(match[1]) * 0.338639):04d}", body)
