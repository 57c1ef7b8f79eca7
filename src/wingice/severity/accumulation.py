"""Ice under conditions that change: the sum over segments of constant conditions. Nothing melts or sheds.

Growth is not linear in time, so a segment continues from an *equivalent exposure*: the time that its own
conditions would have needed to deliver the dose received so far. The dose is the time integral of a reference
growth rate. Constant conditions therefore give the steady answer, splitting a segment changes nothing, and
hours of clear air or trace icing do not slow the growth that follows.
"""

from collections.abc import Awaitable, Callable

import numpy as np
from pydantic import BaseModel

from wingice.domain.severity import LEVELS, Level, Severity, classify_thickness
from wingice.domain.units import MAX_EXPOSURE_S
from wingice.physics.airfoil import Array

# The reference rate is the interval's upper bound at this exposure, per second. Unlike the thickness, it is
# positive whenever any summed quantity grows.
REFERENCE_EXPOSURE_S = 60.0
ACCUMULATION_NOTE = "The conditions changed: this adds up the ice of each segment, and melts none."


class Accumulation(BaseModel):
    """The state between segments. It can be stored."""

    total: Severity | None = None
    dose_mm: float | None = None  # if absent, the upper bound of `total`


def compute_equivalent_exposure_s(dose_mm: Array, reference_mm: Array, duration_s: Array) -> Array:
    """Return the exposure at which each segment starts, given the dose before it."""
    exposure_s = REFERENCE_EXPOSURE_S * dose_mm / np.maximum(reference_mm, 1e-30) * (reference_mm > 0)
    return np.asarray(np.minimum(exposure_s, np.maximum(MAX_EXPOSURE_S - duration_s, 0)))


def clip_bounds(amounts: Array) -> Array:
    """Make summed amounts consistent. The first axis starts with thickness, lower bound and upper bound."""
    amounts = np.maximum(amounts, 0)
    amounts[1], amounts[2] = np.minimum(amounts[1], amounts[0]), np.maximum(amounts[2], amounts[0])
    return amounts


async def extend_accumulation(
    earlier: Accumulation, duration_s: float, predict: Callable[[list[float]], Awaitable[list[Severity]]]
) -> Accumulation:
    """Return the state after a segment. `predict` gives its conditions' steady results at some exposures."""
    reference, end = await predict([REFERENCE_EXPOSURE_S, duration_s])
    earlier_amounts = _get_amounts(earlier.total)
    dose_mm = earlier_amounts[2] if earlier.dose_mm is None else earlier.dose_mm
    is_parked = end.ice_probability is not None  # ice on the ground does not depend on earlier ice
    reference_mm = 0.0 if is_parked else _get_amounts(reference)[2]
    next_dose_mm = float(dose_mm + reference_mm * duration_s / REFERENCE_EXPOSURE_S)
    if earlier.total is None or (earlier.total.level == "none" and not earlier_amounts.any()):
        return Accumulation(total=end, dose_mm=next_dose_mm)
    start = None
    if start_s := float(compute_equivalent_exposure_s(*np.array([dose_mm, reference_mm, duration_s]))):
        start, end = await predict([start_s, min(start_s + duration_s, MAX_EXPOSURE_S)])
    amounts = clip_bounds(earlier_amounts + _get_amounts(end) - _get_amounts(start))
    return Accumulation(total=_combine_results(earlier.total, end, amounts), dose_mm=next_dose_mm)


def _get_amounts(result: Severity | None) -> Array:
    if result is None:
        return np.zeros(4)
    low_mm, high_mm = result.max_thickness_interval_mm or (0, 0)
    return np.array([result.max_thickness_mm or 0, low_mm, high_mm, result.cross_section_mm2 or 0], float)


def _combine_results(earlier: Severity, current: Severity, amounts: Array) -> Severity:
    """The rate is that of the `current` conditions."""
    thickness_mm, low_mm, high_mm, section_mm2 = amounts.round(6).tolist()
    results = (current, earlier)
    is_parked = current.ice_probability is not None
    # On the ground a level can exceed that of its thickness, and snow makes it unknown.
    levels: list[Level] = [
        classify_thickness(thickness_mm),
        earlier.level,
        *([current.level] if is_parked else []),
    ]
    level: Level = max((each for each in levels if each != "unknown"), key=LEVELS.index)
    reason = next((each.reason for each in results if each.level == "unknown"), None)
    if level == "none" and "unknown" in (current.level, earlier.level):
        level = "unknown"
    ice_types = {each.ice_type for each in results} - {None}
    lengths_mm = [each.covered_length_mm for each in results if each.covered_length_mm is not None]
    probabilities = [each.ice_probability for each in results if each.ice_probability is not None]
    per_chord = [
        each.thickness_over_chord / each.max_thickness_mm
        for each in results
        if each.thickness_over_chord and each.max_thickness_mm
    ]
    notes = [
        ACCUMULATION_NOTE,
        *earlier.notes,
        *current.notes,
        *([reason] if reason and level != "unknown" else []),
    ]
    return Severity(
        level=level,
        max_thickness_mm=thickness_mm,
        max_thickness_interval_mm=(low_mm, high_mm),
        covered_length_mm=max(lengths_mm, default=None),
        cross_section_mm2=section_mm2 if lengths_mm else None,
        ice_type="mixed" if len(ice_types) > 1 else next(iter(ice_types), None),
        rate_mm_h=current.rate_mm_h,
        faa_intensity=current.faa_intensity,
        out_of_range=sorted({*earlier.out_of_range} - {"exposure_s"} | {*current.out_of_range}),
        assumed=earlier.assumed | current.assumed,
        notes=list(dict.fromkeys(notes)),
        reason=reason if level == "unknown" else None,
        thickness_over_chord=float(f"{thickness_mm * per_chord[0]:.4g}") if per_chord else None,
        ice_probability=max(probabilities, default=None),
        ice_kind=current.ice_kind or earlier.ice_kind,
    )
