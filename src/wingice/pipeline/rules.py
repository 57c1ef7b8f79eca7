"""Reconciliation of the image's verdict with the predicted severity. Neither overrides the other."""

from wingice.domain.assessment import Verdict
from wingice.domain.severity import LEVEL_THRESHOLDS_MM, Severity


def make_unknown_severity(reason: str) -> Severity:
    return Severity(level="unknown", reason=reason)


def make_no_conditions_severity() -> Severity:
    return make_unknown_severity(
        "No flight conditions were given, and an image alone does not show thickness."
    )


def make_parked_severity() -> Severity:
    return make_unknown_severity("The aircraft is parked, and no weather report (metar) was given.")


def make_unavailable_severity() -> Severity:
    return make_unknown_severity("The severity model did not answer.")


def reconcile_severity(verdict: Verdict, predicted: Severity) -> tuple[Severity, bool]:
    """Return the severity to report, and whether the image and the conditions disagree."""
    if predicted.level == "unknown":
        return predicted, False
    if predicted.level != "none":
        return predicted, verdict == "no_ice_seen"  # clear ice can be invisible
    if verdict == "no_ice_seen":
        return predicted, False
    is_parked, is_detected = predicted.ice_probability is not None, verdict == "ice_detected"
    if predicted.rate_mm_h and not is_parked:
        reason = f"These conditions grow ice, but under {LEVEL_THRESHOLDS_MM[0]:g} mm so far. "
        reason += "The ice in the image may be older." if is_detected else "The image cannot confirm that."
    elif is_detected:
        reason = "Ice is seen although these conditions predict none. A cold-soaked wing ices in warm air."
    else:
        reason = "These conditions predict no ice, but the image cannot confirm it."
    if is_parked:  # its thickness is that accreted during the exposure, whatever the wing carried before
        return predicted.model_copy(update={"level": "unknown", "reason": reason}), is_detected
    return Severity(
        level="unknown", reason=reason, assumed=predicted.assumed, notes=predicted.notes
    ), is_detected
