"""Airport weather reports (METAR and SPECI, in US or ICAO form), decoded with python-metar."""

import functools
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from metar.Metar import WEATHER_RE, Metar, ParserError  # type: ignore[attr-defined]

from wingice.errors import InvalidConditions

MAX_METAR_LENGTH = 50_000  # of all the reports of one request
MAX_REPORT_LENGTH = 1_000
STATUTE_MILE_M = 1609.344
FROZEN_PRECIPITATION = frozenset({"SN", "SG", "IC", "PL", "GR", "GS"})
LIQUID_PRECIPITATION = frozenset({"RA", "DZ"})

_CLOCK_TOLERANCE = timedelta(minutes=15)  # some stations issue a report before its nominal time
_PUNCTUATION = str.maketrans("=\u2212\u2013", " --")
_EXAMPLE = "KMSN 161450Z 09005KT 3SM -FZRA BR OVC009 M01/M03 A3021"
_HEADER = re.compile(r"(?<!\S)(?:(?:METAR|SPECI) )?(?:COR )?(?!RMK)[A-Z][A-Z0-9]{3} [0-9]{6}Z(?!\S)")
_NOAA_TIMESTAMP = re.compile(r"\b[0-9]{4}/[0-9]{2}/[0-9]{2} [0-9]{2}:[0-9]{2}\b")
_TREND = re.compile(r" (?:TEMPO|BECMG|NOSIG|FCST|INTER|PROB[0-9]{2})\b.*")
_DECODED_REMARKS = re.compile(
    r"(?<!\S)(?:P[0-9]{4}|T(?:[01][0-9]{3}){1,2})(?!\S)"
)  # precipitation, temperatures
# python-metar decodes `////` as a visibility of 10 km, so groups without a value are removed first.
_EMPTY_GROUP = re.compile(r" (?:/+|M+)(?:SM|KT|MPS|NDV)?(?!\S)")
_SURFACE_VISIBILITY = re.compile(r"\bSFC VIS M?(?:([0-9]{1,2})(?!\S) ?)?(?:([0-9]{1,2})/([1-9][0-9]?))?")
_EVENT_TIMES = re.compile(r"((?:FZ|SH)?(?:RA|DZ|SN|SG|PL|GS|GR|UP|IC))((?:[BE](?:[0-9]{2}){1,2})+)")
_EVENT_TIME = re.compile(r"([BE])(?:[0-9]{2})?([0-9]{2})")
_WEATHER_LIKE = re.compile(r"FZ|SN|RA|DZ|PL|SG|GS|GR|UP|FG")
_OKTAS = {"FEW": 2, "SCT": 4, "BKN": 6, "OVC": 8, "VV": 8, "CLR": 0, "NSC": 0, "NCD": 0}
_INTENSITIES = {"-": 1, "": 2, "+": 3}


class WeatherReport(NamedTuple):
    """One observation. A value is None where its group is missing."""

    text: str = ""
    station: str = ""
    day: int = 1
    minute_of_day: int = 0
    temperature_c: float | None = None
    dew_point_c: float | None = None
    wind_m_s: float | None = None
    visibility_m: float | None = None  # at the surface, where the remarks distinguish it from the tower's
    visibility_in_miles: bool = False
    # Intensity (1 light, 2 moderate, 3 heavy) by code, such as SN, FZRA, BLSN, VCSH or FG.
    weather: Mapping[str, int] = {}
    weather_observed: bool = False  # False if the sensor is out, or a group that may be weather is illegible
    recent_minutes: Mapping[str, float] = {}  # duration in the past hour, by code, where remarks give it
    cloud_oktas: int | None = None
    ceiling_m: float | None = None
    cloud_base_m: float | None = None  # of the lowest layer
    is_variable: bool = False  # the remarks qualify the ceiling or the visibility
    has_remarks: bool = False  # US remarks: temperatures in tenths, and precipitation amounts
    precipitation_mm: float | None = None  # since the last routine report
    ignored_groups: tuple[str, ...] = ()

    def get_observation_time(self, now: datetime) -> datetime:
        """Return the latest time with this report's day, hour and minute that is not in the future."""
        latest = now.astimezone(UTC) + _CLOCK_TOLERANCE
        today = latest.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(
            minutes=self.minute_of_day
        )
        candidates = (today - timedelta(days=offset) for offset in range(63))
        return next(time for time in candidates if time.day == self.day and time <= latest)


class _TolerantMetar(Metar):
    """Tolerates unknown groups. `strict=False` would also hide an aborted body."""

    def __init__(self, text: str) -> None:
        try:
            super().__init__(text, month=1, year=2001)  # any month of 31 days
        except ParserError as error:
            if not str(error).startswith("Unparsed groups"):
                raise


def split_reports(text: str) -> list[str]:
    """Split `text` at each station and time. Reports may be wrapped over lines, and end with `=`."""
    normalized = " ".join(_NOAA_TIMESTAMP.sub(" ", text).upper().translate(_PUNCTUATION).split())
    starts = [match.start() for match in _HEADER.finditer(normalized)]
    if not starts or starts[0] > 0:
        raise InvalidConditions(
            f"metar={normalized[:60]!r} does not start with a station and a time. "
            f"Pass a METAR or SPECI such as {_EXAMPLE!r}."
        )
    return [normalized[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]


def parse_reports(text: str) -> list[WeatherReport]:
    """Return the reports of one station, oldest first. Of two with the same time, the later is kept."""
    if len(text) > MAX_METAR_LENGTH:
        raise InvalidConditions(f"metar has {len(text):,} characters; the limit is {MAX_METAR_LENGTH:,}.")
    texts = split_reports(text)
    if len(texts) == 1:
        return [parse_report(texts[0])]
    reports = [parse_report(each) for each in [t for t in texts if not t.endswith(" NIL")] or texts]
    if len(stations := sorted({report.station for report in reports})) > 1:
        raise InvalidConditions(
            f"metar mixes stations {', '.join(stations[:5])}. Pass one station's reports."
        )
    by_time = dict(zip(compute_report_minutes(reports), reports, strict=True))
    return [by_time[minute] for minute in sorted(by_time)]


def compute_report_minutes(reports: list[WeatherReport]) -> list[int]:
    """Return each report's time on one axis. Days more than 15 apart lie either side of a month's end."""
    last_day = max(report.day for report in reports)
    month_days = max(last_day, 28)
    return [
        (report.day + (month_days if last_day - report.day > 15 else 0)) * 1440 + report.minute_of_day
        for report in reports
    ]


@functools.lru_cache(16_384)  # a batch's reports are decoded in validation, and again by the model
def parse_report(text: str) -> WeatherReport:
    """Decode one element of `split_reports`. Its trend forecast and its ice groups are never read."""
    if len(text) > MAX_REPORT_LENGTH:
        raise InvalidConditions(f"A report has {len(text):,} characters; the limit is {MAX_REPORT_LENGTH:,}.")
    body, _, remarks = text.partition(" RMK ")
    body, decoded_remarks = _TREND.sub("", body), " ".join(_DECODED_REMARKS.findall(remarks))
    try:
        decoded = _TolerantMetar(f"{_EMPTY_GROUP.sub('', body)} RMK {decoded_remarks}")
    except ParserError as error:
        cause = str(error).rsplit("\t", 1)[-1]
        raise InvalidConditions(f"metar={text[:60]!r} has an invalid group: {cause}.") from None
    weather, ignored_groups = _read_weather(decoded)
    if decoded.time is None or not (
        decoded.temp or decoded.vis or decoded.wind_speed or decoded.sky or weather
    ):
        raise InvalidConditions(f"metar={text[:60]!r} holds no observation. Pass the station's next report.")
    temperature_c = decoded.temp.value("C") if decoded.temp else None
    dew_point_c = decoded.dewpt.value("C") if decoded.dewpt else None
    if temperature_c is not None and not (
        -80 <= temperature_c <= 60 and (dew_point_c or -99) <= temperature_c + 2
    ):
        raise InvalidConditions(
            f"metar={text[:60]!r} has temperature {temperature_c:g} C and dew point {dew_point_c} C, which "
            "is impossible. A negative value is written with M, as in M05/M07."
        )
    oktas = [_OKTAS[cover] for cover, _, _ in decoded.sky if cover in _OKTAS]
    ceilings = [base.value("M") for cover, base, _ in decoded.sky if base and _OKTAS.get(cover, 0) >= 6]
    sensor_is_out = " // " in f"{body} " or ("PWINO" in remarks and not weather)
    return WeatherReport(
        text=text,
        station=decoded.station_id or "",
        day=decoded.time.day,
        minute_of_day=decoded.time.hour * 60 + decoded.time.minute,
        temperature_c=temperature_c,
        dew_point_c=dew_point_c,
        wind_m_s=decoded.wind_speed.value("MPS") if decoded.wind_speed else None,
        visibility_m=_read_visibility_m(decoded, remarks),
        visibility_in_miles="SM " in f"{body} " or "SFC VIS" in remarks,
        weather=weather,
        weather_observed=not sensor_is_out and not any(map(_WEATHER_LIKE.search, ignored_groups)),
        recent_minutes=_read_recent_minutes(decoded, remarks, decoded.time.minute),
        cloud_oktas=max(oktas, default=0 if "CAVOK" in body else None),
        ceiling_m=min(ceilings, default=None),
        cloud_base_m=min((base.value("M") for _, base, _ in decoded.sky if base), default=None),
        is_variable="CIG" in remarks or "VIS" in remarks,
        has_remarks="AO2" in remarks or "T" in decoded_remarks,
        precipitation_mm=decoded.precip_1hr.value("IN") * 25.4 if decoded.precip_1hr else None,
        ignored_groups=ignored_groups,
    )


def _read_weather(decoded: Metar) -> tuple[dict[str, int], tuple[str, ...]]:
    """Return the intensity of each phenomenon, and the groups that are not understood."""
    groups = [group[:4] for group in decoded.weather]
    ignored_groups = []
    for group in decoded._unparsed_groups:  # weather is also accepted out of order
        if _WEATHER_LIKE.search(group) and (match := WEATHER_RE.match(f"{group} ")):
            groups.append((match["int"], match["desc"], match["prec"], match["obsc"]))
        else:
            ignored_groups.append(group)
    weather: dict[str, int] = {}
    for qualifier, descriptor, precipitation, obscuration in groups:
        for code in _list_codes(
            qualifier or "", descriptor or "", (precipitation or "") + (obscuration or "")
        ):
            weather[code] = max(weather.get(code, 0), _INTENSITIES.get(qualifier or "", 2))
    return weather, tuple(ignored_groups)


def _list_codes(qualifier: str, descriptor: str, phenomena: str) -> list[str]:
    """Split a group into codes: `FZRASN` gives FZRA and SN, and `SHSN` gives SN."""
    codes = re.findall("[A-Z]{2}", phenomena)
    if "VC" in qualifier:
        return [f"VC{code}" for code in codes or [descriptor]]
    if not codes:
        return ["UP"] if "SH" in descriptor else []
    if "FZ" in descriptor:
        return [code if code in FROZEN_PRECIPITATION else f"FZ{code}" for code in codes]
    if descriptor in {"BL", "DR", "MI", "BC", "PR"}:
        return [descriptor + code for code in codes]
    return codes


def _read_visibility_m(decoded: Metar, remarks: str) -> float | None:
    match = _SURFACE_VISIBILITY.search(remarks)
    if match and (match[1] or match[2]):
        return (int(match[1] or 0) + int(match[2] or 0) / int(match[3] or 1)) * STATUTE_MILE_M
    return decoded.vis.value("M") if decoded.vis else None


def _read_recent_minutes(decoded: Metar, remarks: str, report_minute: int) -> dict[str, float]:
    """Read begin and end times such as `FZRAB20E45`. An ICAO `RE` group counts as 20 minutes."""
    minutes = {
        code: 20.0
        for _, descriptor, precipitation, obscuration, _ in decoded.recent
        for code in _list_codes("", descriptor or "", (precipitation or "") + (obscuration or ""))
    }
    events: dict[str, list[tuple[str, str]]] = {}
    for code, times in _EVENT_TIMES.findall(remarks):
        events.setdefault(code.removeprefix("SH"), []).extend(_EVENT_TIME.findall(times))
    for code, code_events in events.items():
        # Each begin adds the time up to the report, and each end subtracts it.
        signed_ages = [
            (report_minute - int(at)) % 60 * (1 if kind == "B" else -1) for kind, at in code_events
        ]
        minutes[code] = min(max(sum(signed_ages) + 60 * (code_events[0][0] == "E"), 1), 60)
    return minutes
