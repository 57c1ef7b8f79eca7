"""Input validation, so that an error has the same wording on every interface."""

import difflib
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from wingice.errors import InvalidInput, TooLarge

_MAX_REPORTED_ERRORS = 5


class InputModel(BaseModel):
    """A model of user input: no unknown field, no NaN, no infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def quote_value(value: object) -> str:
    """Return the repr of a user's value, truncated for an error message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def suggest_name(name: str, known: Iterable[str]) -> str:
    """Return ' Did you mean x?' for a misspelt or abbreviated name, or an empty string."""
    candidates, name = list(known), name[:60].lower()
    matches = [candidate for candidate in candidates if candidate.startswith(f"{name}_")]
    matches = matches or difflib.get_close_matches(name, candidates, 1)
    return f" Did you mean {' or '.join(matches)}?" if matches else ""


def validate_input[M: BaseModel](
    model: type[M],
    data: object,
    error: type[InvalidInput] = InvalidInput,
    extra_field_names: Iterable[str] = (),
) -> M:
    """Return `data` as `model`, or raise `error` naming each invalid field.

    `extra_field_names` are further candidates for spelling suggestions.
    """
    try:
        return model.model_validate(data)
    except ValidationError as validation_error:
        details = validation_error.errors(include_url=False)[:_MAX_REPORTED_ERRORS]
        field_names = [*model.model_fields, *extra_field_names]
        error_type = TooLarge if any(map(_exceeds_limit, details)) else error
        raise error_type(" ".join(_format_error(detail, field_names) for detail in details)) from None


def _exceeds_limit(detail: ErrorDetails) -> bool:
    return detail["type"] == "too_long" and detail["ctx"]["field_type"] == "List"


def _format_error(detail: ErrorDetails, field_names: list[str]) -> str:
    field = ".".join(str(part)[:60] for part in detail["loc"]) or "The input"
    match detail["type"]:
        case "value_error":
            return str(detail["ctx"]["error"])
        case "extra_forbidden":
            return f"Unknown field {quote_value(field)}.{suggest_name(str(detail['loc'][-1]), field_names)}"
        case "missing":
            return f"{field} is required."
        case "model_type":
            return f"{field} must be an object of named fields, not {quote_value(detail['input'])}."
        case "too_long" | "too_short":
            return f"{field}: {detail['msg'].replace(' after validation', '')}."
        case _:
            return (
                f"{field} is {quote_value(detail['input'])}: {detail['msg'][0].lower()}{detail['msg'][1:]}."
            )
