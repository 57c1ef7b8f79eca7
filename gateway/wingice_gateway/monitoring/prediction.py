"""The assessment of a camera's frame, with the ice that its conditions have grown on its exposure clock."""

import itertools
from typing import NamedTuple

from wingice.camera.config import EXPOSURE_FIELDS, check_conditions
from wingice.domain.assessment import Assessment
from wingice.domain.conditions import Conditions
from wingice.domain.request import SegmentOptions
from wingice.domain.severity import Severity
from wingice.domain.units import MAX_EXPOSURE_S
from wingice.errors import InvalidInput, Unavailable
from wingice.pipeline import rules
from wingice.pipeline.core import Pipeline
from wingice.severity.accumulation import Accumulation, extend_accumulation
from wingice_gateway.cameras.exposure import ExposureLog, Segment, extend_log
from wingice_gateway.cameras.settings import ClockReset, OperatorSettings
from wingice_gateway.cameras.state import CameraState

ZERO_EXPOSURE_SEVERITY = Severity(level="none", max_thickness_mm=0, max_thickness_interval_mm=(0, 0))
_CLOCK_LIMIT_NOTE = "These conditions have lasted for over a day, and only the first day is counted."
_CLOCK_STOPPED_NOTE = "The exposure clock was reset and is stopped at 0."


class FrameResult(NamedTuple):
    assessment: Assessment
    conditions: Conditions | None  # with the exposure that applied
    exposure_log: ExposureLog | None


def get_exposure_s(conditions: Conditions | None) -> float | None:
    if conditions is None:
        return None
    return conditions.exposure_s if conditions.exposure_min is None else conditions.exposure_min * 60


def is_reset_expired(reset: ClockReset, state: CameraState, conditions: Conditions | None) -> bool:
    """A reset ends once the source has restarted its own exposure, as for a new run."""
    exposure_s = get_exposure_s(conditions)
    return state.expired_reset_s == reset.at_s or (
        exposure_s is not None and exposure_s < reset.source_exposure_s
    )


def make_segment(conditions: Conditions, started_s: float) -> Segment:
    fields = conditions.model_dump(mode="json", exclude_none=True, exclude=EXPOSURE_FIELDS)
    return Segment(started_s=started_s, conditions=fields)


async def assess_with_exposure(
    pipeline: Pipeline,
    image: bytes,
    options: SegmentOptions,
    settings: OperatorSettings,
    log: ExposureLog | None,
    now_s: float,
) -> FrameResult:
    """`options.conditions` are the camera's effective ones. A problem with them never rejects the frame."""

    async def assess(conditions: Conditions | None) -> Assessment:
        return await pipeline.assess_image(image, options.model_copy(update={"conditions": conditions}))

    async def assess_without_severity(reason: str) -> FrameResult:
        result = (await assess(None)).model_copy(update={"severity": rules.make_unknown_severity(reason)})
        return FrameResult(result, conditions, log)

    conditions, started_s = options.conditions, settings.clock_started_s
    if conditions is None:
        return FrameResult(await assess(None), None, log)
    try:
        check_conditions(conditions)
    except InvalidInput as error:  # the source's values have changed under the operator's
        return await assess_without_severity(str(error))

    if started_s is None:
        exposure_s, reset = get_exposure_s(conditions), settings.clock_reset
        if exposure_s is None and conditions.parked:
            reset = None  # the default exposure applies, so that a forgotten clock hides no freezing rain
        elif exposure_s is None and not reset:
            return await assess_without_severity("The exposure clock has not been started.")
        if reset:
            conditions = _set_exposure(conditions, (exposure_s or 0) - reset.source_exposure_s)
        result = await assess(conditions)
        is_stopped = reset and conditions.exposure_s == 0
        return FrameResult(_add_note(result, _CLOCK_STOPPED_NOTE) if is_stopped else result, conditions, None)

    log = extend_log(log, started_s, settings.condition_changes, make_segment(conditions, now_s))
    conditions = _set_exposure(conditions, now_s - started_s)
    result = await assess(conditions)
    if "severity" not in result.unavailable and (len(log.segments) > 1 or log.earlier.total):
        try:
            log, total = await _accumulate_ice(pipeline, log, now_s)
        except Unavailable:
            total = rules.make_unavailable_severity()
            result = result.model_copy(update={"unavailable": [*result.unavailable, "severity"]})
        severity, disagreement = rules.reconcile_severity(result.verdict, total)
        result = result.model_copy(update={"severity": severity, "disagreement": disagreement})
    if now_s - log.segments[-1].started_s > MAX_EXPOSURE_S:
        result = _add_note(result, _CLOCK_LIMIT_NOTE)
    return FrameResult(result, conditions, log)


async def _accumulate_ice(pipeline: Pipeline, log: ExposureLog, now_s: float) -> tuple[ExposureLog, Severity]:
    """Return the log with its finished segments summed, and the total at `now_s`."""

    async def add_segment(earlier: Accumulation, segment: Segment, ended_s: float) -> Accumulation:
        async def predict(exposures_s: list[float]) -> list[Severity]:
            rows = [segment.conditions | {"exposure_s": round(each_s, 2)} for each_s in exposures_s]
            return await pipeline.predict_severity_batch(rows)

        return await extend_accumulation(earlier, _clip_exposure_s(ended_s - segment.started_s), predict)

    earlier, current = log.earlier, log.segments[-1]
    for segment, following in itertools.pairwise(log.segments):
        earlier = await add_segment(earlier, segment, following.started_s)
    total = (await add_segment(earlier, current, now_s)).total
    assert total is not None
    return log.model_copy(update={"earlier": earlier, "segments": [current]}), total


def _clip_exposure_s(exposure_s: float) -> float:
    return min(max(exposure_s, 0), MAX_EXPOSURE_S)


def _set_exposure(conditions: Conditions, exposure_s: float) -> Conditions:
    return conditions.model_copy(
        update={"exposure_s": round(_clip_exposure_s(exposure_s), 2), "exposure_min": None}
    )


def _add_note(result: Assessment, note: str) -> Assessment:
    severity = result.severity.model_copy(update={"notes": [note, *result.severity.notes]})
    return result.model_copy(update={"severity": severity})
