"""Formats results as text for a terminal."""

from wingice.domain.assessment import Assessment
from wingice.domain.severity import LEVEL_THRESHOLDS_MM, Severity


def format_severity(severity: Severity) -> str:
    if severity.max_thickness_mm is None:
        return f"Thickness level: unknown. {severity.reason}"
    digits = 1 if severity.ice_probability is None else 2  # ice on the ground is thin
    lines = [f"Thickness level: {severity.level}, {severity.max_thickness_mm:.{digits}f} mm predicted"]
    low_mm, high_mm = severity.max_thickness_interval_mm or (0, 0)
    if severity.level != "none" or high_mm >= LEVEL_THRESHOLDS_MM[0]:
        lines[0] += f" (90%: {low_mm:.{digits}f} to {high_mm:.{digits}f} mm)"
    if severity.reason:
        lines.append(severity.reason)
    if severity.ice_probability is not None:
        kind = f" ({severity.ice_kind.replace('_', ' ')})" if severity.ice_kind else ""
        lines.append(f"Probability of ice: {severity.ice_probability:.0%}{kind}")
    elif severity.level != "none":
        lines += [
            f"Shape: {severity.ice_type} ice over {severity.covered_length_mm:.0f} mm of surface, "
            f"{severity.cross_section_mm2:.0f} mm2 in cross-section",
            f"Rate (FAA intensity): {severity.faa_intensity}, {severity.rate_mm_h:.1f} mm/h",
        ]
        if severity.thickness_over_chord is not None:
            lines.append(f"Thickness over chord: {severity.thickness_over_chord:.2%}")
    if severity.time_to_next_level_s is not None:
        lines.append(f"Next level in: {severity.time_to_next_level_s / 60:.1f} min")
    if severity.assumed:
        assumed = (
            f"{name} {value if isinstance(value, str) else f'{value:g}'}"
            for name, value in severity.assumed.items()
        )
        lines.append(f"Assumed: {', '.join(assumed)}")
    if severity.out_of_range:
        lines.append(f"Outside the range checked against measured ice: {', '.join(severity.out_of_range)}")
    return "\n".join([*lines, *severity.notes])


def format_assessment(result: Assessment, with_severity: bool) -> str:
    if result.verdict == "ice_detected":
        lines = [f"ICE DETECTED on {result.coverage:.1%} of the wing ({result.extent})"]
    elif result.verdict == "no_ice_seen":
        lines = ["No ice seen. Clear ice can hide: this does not clear the wing"]
    else:
        lines = [f"CANNOT ASSESS: {', '.join(result.reasons).replace('_', ' ') or 'no model saw the image'}"]
        if "wing_too_small" in result.reasons:
            lines.append("Move closer, or say where the wing is with --region.")
    if result.confidence is not None:
        lines.append(f"Confidence: {result.confidence:.2f}")
    if result.is_low_confidence:
        lines.append("Low confidence: inspect the wing, or take a closer photograph.")
    if with_severity:
        lines.append(format_severity(result.severity))
    if result.disagreement:
        lines.append("The image and the conditions disagree. Inspect the wing.")
    return "\n".join(lines)
