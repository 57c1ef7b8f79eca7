"""An operator's changes to a camera: its region, its conditions and its exposure clock."""

import contextlib
from typing import Literal

from pydantic import Field

from wingice.camera.config import EXPOSURE_FIELDS, PlainName, check_conditions
from wingice.domain.conditions import Conditions
from wingice.domain.request import Region
from wingice.domain.validation import InputModel
from wingice.errors import InvalidInput, Unavailable
from wingice.pipeline.core import Pipeline
from wingice_gateway.cameras.exposure import append_segment
from wingice_gateway.cameras.settings import ClockReset, OperatorSettings
from wingice_gateway.monitoring.board import Board
from wingice_gateway.monitoring.camera import Camera
from wingice_gateway.monitoring.prediction import get_exposure_s, make_segment
from wingice_gateway.storage.entries import Entry


class CameraChange(InputModel):
    """A field that is left out stays as it is. Null reverts it to the value from the file or the frames."""

    region: Region | None = None
    conditions: Conditions | None = Field(None, description="Only these values override the source's.")
    replace_conditions: bool = Field(False, description="Discard the values that operators set earlier.")
    exposure: Literal["start", "reset"] | None = Field(None, description="Reset stops the clock at zero.")
    by: PlainName | None = Field(None, description="The person's name, for the record.")


async def resolve_change(
    pipeline: Pipeline, board: Board, camera: Camera, change: CameraChange
) -> CameraChange:
    """Return `change` with its setup applied. Raise InvalidInput if the model would reject the result."""
    if change.conditions is None:
        return change
    if not EXPOSURE_FIELDS.isdisjoint(change.conditions.get_specified()):
        raise InvalidInput("A camera's exposure is its clock: pass exposure=start, and leave exposure_s out.")
    change = change.model_copy(update={"conditions": change.conditions.with_setup(board.setups)})
    settings = OperatorSettings(conditions=_merge_operator_conditions(camera.settings, change))
    if conditions := settings.merge_conditions(camera.source.conditions):
        check_conditions(conditions)
        with contextlib.suppress(Unavailable):
            await pipeline.predict_severity(Conditions(exposure_s=0).with_defaults(conditions))
    return change


def apply_change(
    board: Board, camera: Camera, before: OperatorSettings, change: CameraChange, key: str, now_s: float
) -> tuple[OperatorSettings, Entry | None]:
    """Return the new settings and their event, which is None if `change` asks for nothing."""
    settings, notes = before.model_copy(), []
    if "region" in change.model_fields_set:
        settings.region = region = change.region
        notes.append(f"Region set to {[[*point] for point in region]}." if region else "Region reverted.")
    if "conditions" in change.model_fields_set:
        settings.conditions = conditions = _merge_operator_conditions(before, change)
        notes.append(
            f"Conditions set to {_format_conditions(conditions)}." if conditions else "Conditions reverted."
        )
    if change.exposure == "start" and before.clock_started_s is None:
        settings.clock_started_s, settings.clock_reset = now_s, None
        notes.append("Exposure clock started.")
    elif change.exposure == "reset":
        reset = ClockReset(at_s=now_s, source_exposure_s=get_exposure_s(camera.source.conditions) or 0)
        settings.clock_started_s, settings.clock_reset, settings.condition_changes = None, reset, []
        notes.append("Exposure clock reset.")
    elif change.exposure is None and "exposure" in change.model_fields_set and before.clock_reset:
        settings.clock_reset = None
        notes.append("Exposure reverted.")

    effective = board.add_weather(camera, settings.merge_conditions(camera.source.conditions))
    if settings.clock_started_s is not None and effective:
        with contextlib.suppress(InvalidInput):  # a frame reports incomplete conditions
            check_conditions(effective)
            logged_s = camera.state.exposure_log.updated_s if camera.state.exposure_log else 0
            unlogged = [each for each in settings.condition_changes if each.started_s >= logged_s]
            settings.condition_changes = append_segment(unlogged, make_segment(effective, now_s))
    if not notes:
        return before, None
    note, simulated = " ".join(notes), camera.source.simulated
    return settings, Entry(
        kind="settings", camera=camera.name, by=change.by, key=key, note=note, simulated=simulated
    )


def _merge_operator_conditions(settings: OperatorSettings, change: CameraChange) -> Conditions | None:
    conditions = change.conditions
    if conditions and settings.conditions and not change.replace_conditions:
        conditions = conditions.with_defaults(settings.conditions)
    if conditions:
        conditions = conditions.model_copy(update=dict.fromkeys(EXPOSURE_FIELDS))  # a setup may supply one
    return conditions if conditions and conditions.get_specified() else None


def _format_conditions(conditions: Conditions) -> str:
    fields = conditions.get_specified()
    if points := fields.get("airfoil_coordinates"):
        fields["airfoil_coordinates"] = f"({len(points)} points)"
    return ", ".join(f"{name}={value}" for name, value in fields.items())
