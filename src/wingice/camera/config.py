"""The schema and reader of the cameras file, which the sender and the gateway share."""

import os
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from wingice.domain.conditions import Conditions, parse_conditions
from wingice.domain.request import Name, Region
from wingice.domain.validation import InputModel, quote_value, validate_input
from wingice.errors import InvalidInput, SetupError

MAX_CAMERAS = 1024
MAX_ALERT_TARGETS = 16
EXPOSURE_FIELDS = {"exposure_s", "exposure_min"}

_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
# Letters and symbols that have no glyph: the Hangul fillers, the blank Braille pattern and the null notehead.
_BLANK_CHARACTERS = frozenset("\u115f\u1160\u3164\uffa0\u2800\U0001d159")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_URL_TAIL = re.compile(r"://\S*")


def _check_storable(name: str) -> str:
    if _CONTROL_CHARACTER.search(name):
        raise ValueError(f"The name {quote_value(name)} contains a control character.")
    return name


def check_name(name: str) -> str:
    """Return `name` if it is visible on a page and valid in a URL path and a database."""
    visible = (c for c in name if unicodedata.category(c)[0] in "LNPS" and c not in _BLANK_CHARACTERS)
    if not set(visible) - {"."}:
        raise ValueError(f"The name {quote_value(name)} is blank: it needs a visible character besides dots.")
    return _check_storable(name)


PlainName = Annotated[Name, AfterValidator(check_name)]
StoredName = Annotated[Name, AfterValidator(_check_storable)]  # for look-ups in the record
Site = Annotated[str, StringConstraints(to_upper=True, pattern="^[A-Za-z][A-Za-z0-9]{3}$")]  # ICAO code
AlertKind = Literal["ice_detected", "cannot_assess", "no_ice_seen", "holdover_expired"]


def check_conditions(conditions: Conditions) -> None:
    """Raise InvalidInput unless `conditions` are complete apart from the exposure, which a clock supplies."""
    (conditions if conditions.parked else Conditions(exposure_s=0).with_defaults(conditions)).to_flight()


class CameraEntry(InputModel):
    name: PlainName
    source: str | None = Field(None, repr=False)
    format: str | None = None  # FFmpeg's name of the input device
    loop: bool = False
    ca_file: str | None = None  # PEM certificates that an https or rtsps source must chain to
    key: str | None = Field(None, repr=False)
    rate: float = Field(1.0, ge=1 / 600, le=30)  # frames per second
    model: Name | None = None
    region: Region | None = None
    parked: bool = False
    conditions: Conditions | None = None
    site: Site | None = None
    simulated: bool = False

    def get_conditions(self) -> Conditions | None:
        return Conditions(parked=True) if self.parked else self.conditions


class WebhookEntry(InputModel):
    url: str = Field(repr=False)
    secret: str = Field(repr=False)


class NotificationEntry(InputModel):
    url: str = Field(repr=False)  # in Apprise's syntax
    cameras: list[PlainName] | None = None  # None selects all
    kinds: list[AlertKind] = Field(default=["ice_detected", "cannot_assess", "holdover_expired"])
    picture: bool = True


class CameraFile(InputModel):
    format_version: Literal["1"] = "1"
    cameras: list[CameraEntry] = Field(default_factory=list, max_length=MAX_CAMERAS)
    webhooks: list[WebhookEntry] = Field(default_factory=list, max_length=MAX_ALERT_TARGETS)
    notifications: list[NotificationEntry] = Field(default_factory=list, max_length=MAX_ALERT_TARGETS)
    dashboard_url: str | None = None  # the base of the links in notifications

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        for name, count in Counter(camera.name for camera in self.cameras).items():
            if count > 1:
                raise ValueError(f"Two cameras are named {quote_value(name)}.")
        if self.dashboard_url is not None and not re.fullmatch(r"https?://\S+", self.dashboard_url):
            raise ValueError("dashboard_url must be a URL that starts with http or https.")
        return self


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for their fields to parse, so that the stands `012` and `NO` keep their names."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen_keys = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                raise yaml.MarkedYAMLError(
                    problem=f"{quote_value(key.value)} is given twice", problem_mark=key.start_mark
                )
            seen_keys.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_cameras(path: Path) -> CameraFile:
    """Raise SetupError for an invalid file. The message never quotes a URL, a key or a secret."""
    try:
        return _parse_document(yaml.load(path.read_bytes(), _TextLoader))
    except OSError as error:
        message = f"it cannot be read: {error.strerror}."
    except yaml.MarkedYAMLError as error:  # its full message quotes the line, which may contain a password
        message = f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}."
    except yaml.YAMLError:
        message = "it is not UTF-8 text."
    except InvalidInput as error:
        message = str(error)
    raise SetupError(f"{path}: {_URL_TAIL.sub('://...', message)}")


def _parse_document(document: object) -> CameraFile:
    if not isinstance(document, dict) or not isinstance(document.get("cameras") or [], list):
        raise InvalidInput("it needs `cameras:`, and under it a list whose entries start with `- name:`.")
    fields = {name: value for name, value in document.items() if value is not None}
    defaults = fields.pop("defaults", {})
    if not isinstance(defaults, dict):
        raise InvalidInput("defaults holds a camera's fields, such as `model: fast`.")
    _check_secret_fields(fields.get("webhooks", []), "webhook", ("url", "secret"))
    _check_secret_fields(fields.get("notifications", []), "notification", ("url",))
    entries = fields.get("cameras", [])
    fields["cameras"] = [_parse_camera(entry, defaults, number) for number, entry in enumerate(entries, 1)]
    return validate_input(CameraFile, fields, extra_field_names=NotificationEntry.model_fields)


def _check_secret_fields(entries: object, entry_name: str, field_names: tuple[str, ...]) -> None:
    """Check the types here, because pydantic's messages would quote the values."""
    if not isinstance(entries, list):
        raise InvalidInput(f"{entry_name}s is a list, whose entries start with `- url:`.")
    for number, entry in enumerate(entries, 1):
        for name in field_names:
            if not isinstance(entry, dict) or not isinstance(entry.get(name), str):
                raise InvalidInput(f"{entry_name} {number} needs a `{name}:`, as text.")


def _parse_camera(entry: object, defaults: dict[str, Any], number: int) -> CameraEntry:
    if not isinstance(entry, dict):
        raise InvalidInput(f"camera {number} needs fields, such as `name:` and `source:`.")
    own_fields = {name: value for name, value in entry.items() if value is not None}
    if own_fields.keys() & {"parked", "conditions"}:
        defaults = {name: value for name, value in defaults.items() if name not in {"parked", "conditions"}}
    fields = defaults | own_fields
    try:
        if misplaced := sorted(fields.keys() & (Conditions.model_fields.keys() - {"parked"})):
            raise InvalidInput(f"{misplaced[0]} belongs under `conditions:`.")
        if not isinstance(fields.get("key", ""), str):
            raise InvalidInput("key must be text.")
        if fields.get("conditions") is not None:
            fields["conditions"] = parse_conditions(fields["conditions"]).with_setup()
            check_conditions(fields["conditions"])
        camera = validate_input(CameraEntry, fields)
        if camera.parked and camera.conditions:
            raise InvalidInput("give either parked or conditions, not both.")
    except InvalidInput as error:
        raise InvalidInput(f"camera {quote_value(own_fields.get('name', number))}: {error}") from None
    return camera


def expand_variables(text: str) -> str:
    """Replace each ${NAME} with its value from the environment, so that the file need contain no secret."""

    def get_value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise SetupError(f"The cameras file uses ${{{match[1]}}}, which is not set in the environment.")
        return os.environ[match[1]]

    return _VARIABLE.sub(get_value, text)
