"""A sheet with one set of conditions on each row."""

import dataclasses
import logging
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from wingice.domain import flight, units
from wingice.domain.conditions import (
    ALTERNATIVE_FIELDS,
    GROUND_FIELDS,
    IN_FLIGHT_FIELDS,
    Conditions,
    Scenario,
    build_scenario,
    find_setup,
    merge_fields,
    parse_conditions,
)
from wingice.domain.validation import quote_value, suggest_name
from wingice.errors import InvalidConditions, InvalidInput
from wingice.physics.coordinate_files import read_airfoil
from wingice.physics.section import measure_section
from wingice.severity.headings import ALIASES, CALIBRATED_AIRSPEED, MACH, Alias, find_suspect_headings
from wingice.spreadsheets import Row, Sheet, normalise_heading, read_sheets

FIELDS = [name for name in Conditions.model_fields if name != "airfoil_coordinates"]
_TEXT_FIELDS = frozenset(FIELDS).difference(units.RANGES)
_BOOLEAN_FIELDS = ("parked", "holding", "metar_is_stale")
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "t", "on", "x", "1", "1.0"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "f", "off", "0", "0.0"), False)
_NACA_NAME = re.compile(r"(?:naca)?[\s_-]*\d+", re.IGNORECASE)

logger = logging.getLogger(__name__)


class ConditionRow(NamedTuple):
    """`scenario` is None for a parked wing without weather, and for a row with an error."""

    row: Row
    values: dict[str, float | str]  # by column
    scenario: Scenario | None
    error: str | None = None
    tab: str | None = None

    def format_location(self, path: Path) -> str:
        return f"{path}, {f'tab {self.tab!r}, ' if self.tab else ''}line {self.row.line}"


def list_known_columns(*extra_columns: str) -> dict[str, None]:
    return dict.fromkeys([*FIELDS, *ALIASES, *extra_columns])


def read_condition_sheets(
    path: Path,
    defaults: Conditions,
    number_columns: Collection[str] = (),
    text_columns: Collection[str] = (),
    tab: str | None = None,
) -> list[ConditionSheet]:
    """Read every tab that holds conditions. A tab with an unusable header is reported, unless it is the main one."""
    sheets = read_sheets(path, list_known_columns(*number_columns, *text_columns), tab)
    main_sheet, sources = max(sheets, key=lambda sheet: (bool(sheet.rows), len(sheet.columns))), []
    for sheet in sheets:
        try:
            source = ConditionSheet(path, sheet, defaults, text_columns, names_tab=len(sheets) > 1)
            source.check_completeness()
            sources.append(source)
        except InvalidInput as error:
            if sheet is main_sheet:
                raise
            logger.warning("The tab %r is not read. %s", sheet.tab, error)
    return sources


class ConditionSheet:
    """Interprets the columns of `sheet`. `defaults` supplies what it lacks."""

    def __init__(
        self,
        path: Path,
        sheet: Sheet,
        defaults: Conditions,
        text_columns: Collection[str] = (),
        names_tab: bool = False,
    ) -> None:
        self._path, self._tab = path, sheet.tab if names_tab else None
        self._label = f"{path}, tab {self._tab!r}" if self._tab else str(path)
        if not sheet.rows:
            raise InvalidInput(f"{self._label} has no rows under its header.")
        self._text_columns = _TEXT_FIELDS.union(text_columns)
        self._airfoils: dict[str, flight.Coordinates] = {}
        self._flags, self._defaults = defaults.get_specified(), defaults.with_setup().get_specified()
        self._aliases = self._select_aliases(sheet)
        columns = {
            name: index
            for name, index in sheet.columns.items()
            if name in FIELDS or name in self._aliases or name not in ALIASES
        }
        self.sheet = dataclasses.replace(sheet, columns=columns)
        self._field_columns = [name for name in columns if name in FIELDS]
        self._text_fields = _TEXT_FIELDS.intersection(columns)
        self.fields = {*self._field_columns, *map(self.get_field, self._aliases)}
        # A setup never fills an empty cell: in a test matrix, that often means "as above".
        self._withheld = {
            name: {name, *ALTERNATIVE_FIELDS.get(name, ())}
            for name in self._defaults.keys() - self._flags.keys()
            if not self.fields.isdisjoint({name, *ALTERNATIVE_FIELDS.get(name, ())})
        }
        self._check_unread_columns()

    def __iter__(self) -> Iterator[ConditionRow]:
        for row in self.sheet.rows:
            values: dict[str, float | str] = {}
            try:
                values = self.parse_row(row)
                yield ConditionRow(
                    row, values, self._build_scenario(self.convert_values(values)), tab=self._tab
                )
            except InvalidInput as error:
                yield ConditionRow(row, values, None, str(error), self._tab)

    def get_field(self, column: str) -> str:
        """Return the field of `Conditions` whose quantity a column holds."""
        return self._aliases[column].quantity[0] if column in self._aliases else column

    def parse_row(self, row: Row) -> dict[str, float | str]:
        return self.sheet.parse_row(row, self._text_columns)

    def convert_values(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return a row's condition fields, with its own setup applied. Their ranges are not checked."""
        fields = {name: values[name] for name in self._field_columns if name in values}
        for column, (_, field, scale, offset) in self._aliases.items():
            if column in values:
                fields[field] = values[column] * scale + offset
        for name in self._text_fields:
            if name in fields:
                fields.update(self._convert_text(name, fields.pop(name)))
        if MACH in fields or CALIBRATED_AIRSPEED in fields:
            setup = find_setup(fields["setup"]).get_specified() if "setup" in fields else {}
            fields["airspeed_m_s"] = _compute_true_airspeed_m_s(
                merge_fields(fields, merge_fields(setup, self._defaults))
            )
            fields.pop(MACH if MACH in fields else CALIBRATED_AIRSPEED)
        if "metar" in fields and not fields.get("parked") and not fields.keys().isdisjoint(IN_FLIGHT_FIELDS):
            del fields["metar"]  # beside flight conditions, a report is a remark
        if "setup" in fields:
            if "metar" in fields:
                fields.setdefault("parked", True)
            fields = merge_fields(fields, find_setup(fields["setup"]).get_specified())
        return fields

    def check_completeness(self) -> None:
        """Raise once for the header, and not for each row, if a required quantity has no source."""
        specified = {*self.fields, *self._defaults}
        if not specified.isdisjoint(("setup", "parked", *GROUND_FIELDS)):
            return
        try:
            flight.list_assumed_fields(tuple(specified), holding="holding" in specified)
        except InvalidConditions as error:
            absent = [name for name in FIELDS if name not in specified]
            hints = [
                f" It has {name}.{hint}"
                for name in self._list_unread()
                if (hint := suggest_name(name, absent))
            ]
            raise InvalidConditions(f"{self._label}: {error}{''.join(hints[:3])}") from None

    def _build_scenario(self, fields: dict[str, Any]) -> Scenario | None:
        fields = parse_conditions(fields).get_specified()
        for name, alternatives in self._withheld.items():
            if alternatives.isdisjoint(fields) and not fields.get("parked"):
                raise InvalidConditions(
                    f"{name} is empty, and a setup does not fill empty cells. "
                    f"Fill it in, or pass --{name.replace('_', '-')}."
                )
        scenario = build_scenario(merge_fields(fields, self._defaults))
        if "airfoil" in fields and isinstance(scenario, flight.Flight):
            measure_section(scenario.airfoil)  # an invalid section is this row's error, not the batch's
        return scenario

    def _select_aliases(self, sheet: Sheet) -> dict[str, Alias]:
        """An alias is read only if neither a field's own column nor a flag specifies its quantity."""
        specified, aliases = {*self._flags, *(name for name in sheet.columns if name in FIELDS)}, {}
        for name, alias in ALIASES.items():
            if name in sheet.columns and name not in FIELDS and specified.isdisjoint(alias.quantity):
                aliases[name] = alias
                specified.add(alias.quantity[0])
        return aliases

    def _convert_text(self, name: str, text: str) -> dict[str, Any]:
        if name in _BOOLEAN_FIELDS:
            if text.lower() not in _BOOLEANS:
                raise InvalidConditions(f"{name} is {quote_value(text)}, not true or false.")
            return {name: _BOOLEANS[text.lower()]}
        if name == "airfoil" and not _NACA_NAME.fullmatch(text):
            return {"airfoil_coordinates": self._read_airfoil_file(text)}
        if name == "airfoil":
            return {name: text.zfill(4)}  # a spreadsheet turns 0012 into 12
        return {name: text if name == "metar" else "_".join(text.lower().replace("-", " ").split())}

    def _read_airfoil_file(self, name: str) -> flight.Coordinates:
        if name not in self._airfoils:
            directories = (self._path.parent, self._path.parent / "airfoils")
            paths = [
                directory / f"{name}{suffix}" for directory in directories for suffix in ("", ".dat", ".csv")
            ]
            # A sheet may come from someone else, so it cannot name a file outside its own directory.
            is_inside = len(name) < 200 and not Path(name).anchor and ".." not in Path(name).parts
            if not is_inside or not (existing := [path for path in paths if path.is_file()]):
                raise InvalidConditions(
                    f"airfoil is {quote_value(name)}: not a NACA 4- or 5-digit name, "
                    "nor a file beside the sheet or in a directory named airfoils there."
                )
            self._airfoils[name] = tuple(read_airfoil(existing[0]))
        return self._airfoils[name]

    def _list_unread(self) -> list[str]:
        return [
            name
            for name in map(normalise_heading, self.sheet.header)
            if name and name not in self.sheet.columns
        ]

    def _check_unread_columns(self) -> None:
        """Refuse a column that may hold a quantity which a setup or a default would otherwise supply."""
        unread = self._list_unread()
        specified = {*self.fields, *self._flags}
        is_parked = specified.isdisjoint(IN_FLIGHT_FIELDS) and not specified.isdisjoint(("parked", "metar"))
        for quantity, name in {} if is_parked else find_suspect_headings(unread).items():
            if specified.isdisjoint(quantity):
                raise InvalidConditions(
                    f"{self._label} has a column named {name}. If it is {' or '.join(quantity)}, name it so and use "
                    "that unit. If not, give it another name, or specify that quantity too."
                )
        if overridden := [
            name for name in unread if name in ALIASES and self.fields.isdisjoint(ALIASES[name].quantity)
        ]:
            logger.warning("%s: flags replace the columns %s.", self._label, ", ".join(overridden))
        supplied = [name for name in self._defaults if name not in self._flags and name not in self._withheld]
        if supplied and unread:
            logger.warning(
                "%s: the setup supplies %s. These columns are not read: %s.",
                self._label,
                ", ".join(supplied),
                ", ".join(unread),
            )


def _compute_true_airspeed_m_s(fields: dict[str, Any]) -> float:
    if MACH in fields and not 0 <= fields[MACH] < 1:
        raise InvalidConditions(f"mach={fields[MACH]:g} is outside [0, 1).")
    if fields[MACH if MACH in fields else CALIBRATED_AIRSPEED] <= 0:
        return float(fields.get(CALIBRATED_AIRSPEED, 0))
    for quantity in (flight.TEMPERATURE_FIELDS, *([] if MACH in fields else [flight.PRESSURE_FIELDS])):
        if not (names := [name for name in quantity if name in fields]):
            source = MACH if MACH in fields else "An indicated airspeed"
            raise InvalidConditions(f"{source} gives the true airspeed only with {' or '.join(quantity)}.")
        try:
            units.check_range(names[0], fields[names[0]])
        except ValueError as error:
            raise InvalidConditions(str(error)) from None
    mach = fields.get(MACH) or units.compute_mach(
        min(fields[CALIBRATED_AIRSPEED], 1e3), flight.compute_pressure_pa(fields)
    )
    temperature_k = flight.compute_static_temperature_c(fields, airspeed_m_s=0) + units.ZERO_C_K
    if "total_temperature_c" in fields:
        temperature_k /= 1 + 0.2 * mach**2
    return float(mach * units.compute_sound_speed_m_s(temperature_k))
