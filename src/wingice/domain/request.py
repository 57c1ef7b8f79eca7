"""The options that accompany an image in a request."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from wingice.domain.conditions import Conditions, parse_conditions
from wingice.domain.flight import Point
from wingice.domain.limits import MAX_NAME_LENGTH, MAX_POLYGON_POINTS
from wingice.domain.validation import InputModel, validate_input
from wingice.errors import InvalidInput

OptionalOutput = Literal["wing_mask", "overlay"]


def _check_polygon(points: list[Point]) -> list[Point]:
    for x, y in points:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise ValueError(
                f"region has the point [{x:g}, {y:g}], outside 0 to 1. "
                "Divide pixels by the upright image's width and height."
            )
    x0, y0 = points[0]
    x1, y1 = max(points, key=lambda point: abs(point[0] - x0) + abs(point[1] - y0))
    if max(abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) for x, y in points) < 1e-9:
        raise ValueError("region has zero area: its points are collinear.")
    return points


Region = Annotated[
    list[Point], Field(min_length=3, max_length=MAX_POLYGON_POINTS), AfterValidator(_check_polygon)
]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class SegmentOptions(InputModel):
    """Every field of a request except the image."""

    conditions: Conditions | None = None
    model: Name | None = Field(None, description="`general` (the default), `fast`, or a model of your own.")
    model_hash: Name | None = Field(None, description="Fail with not_found unless the model has this hash.")
    region: Region | None = Field(None, description="A polygon of [x, y] from 0 to 1 in the upright image.")
    setup: Name | None = Field(None, description="Supplies fixed conditions: `paper` or a camera's name.")
    camera: Name | None = Field(None, description="The camera that took this frame.")
    captured_at_s: float | None = Field(None, description="The frame's time on its source's own clock.")
    include: list[OptionalOutput] = Field(
        default_factory=list, max_length=8, description="Additional images to return."
    )

    def resolve_conditions(self) -> Conditions | None:
        """The conditions including `setup`; None if the request has neither."""
        given = self.conditions.get_specified() if self.conditions else {}
        if self.setup is not None and given.setdefault("setup", self.setup) != self.setup:
            raise InvalidInput("setup is given twice, with different names. Send only one.")
        return Conditions.model_construct(**given) if given and given != {"parked": False} else None


def parse_options(data: object) -> SegmentOptions:
    """From nested fields, as in a JSON request."""
    if isinstance(data, dict):
        if misplaced := [name for name in data if name in Conditions.model_fields and name != "setup"]:
            raise InvalidInput(f"{misplaced[0]} belongs inside the conditions object.")
        if data.get("conditions") is not None:
            data = data | {"conditions": parse_conditions(data["conditions"])}
    return validate_input(SegmentOptions, data, extra_field_names=Conditions.model_fields)


def parse_flat_options(fields: dict[str, object]) -> SegmentOptions:
    """From options and conditions side by side, as in a form or keyword arguments."""
    conditions = {
        name: fields[name] for name in fields if name in Conditions.model_fields and name != "setup"
    }
    options = {name: value for name, value in fields.items() if name not in conditions}
    if conditions and options.get("conditions") is not None:
        raise InvalidInput(
            f"Send {next(iter(conditions))} inside conditions, or each condition by itself; not both."
        )
    return parse_options(options | {"conditions": conditions} if conditions else options)
