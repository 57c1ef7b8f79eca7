"""The measured ice shape of a run beside the solver's prediction: figures, outline table and overlay."""

from pathlib import Path

import numpy as np

from wingice.errors import InvalidConditions
from wingice.imaging.encode import Mask
from wingice.physics.ice_shape import MIN_ICE_THICKNESS_M, measure_ice
from wingice.runtime import replace_atomically
from wingice.spreadsheets import write_sheet
from wingice.video.forecast import Forecast, PredictedShape
from wingice.video.outlines import align_outlines, trace_outlines
from wingice.video.results import SHAPE_PLOT_FILE, SHAPE_TABLE_FILE, ShapeComparison

_MIN_THICKNESS_PX = 1.5
_MAX_FIT_ERROR_PX, _MAX_FIT_ERROR_CHORDS = 3, 0.005


def write_shape_report(
    directory: Path, wing: Mask, ice: Mask, mm_per_px: float, time_s: float | None, forecast: Forecast | None
) -> tuple[ShapeComparison | None, list[str]]:
    """Write the outline table and the overlay, and return the figures and any warnings."""
    from wingice.physics.shape_report import plot_shape_overlay  # imports Matplotlib

    metres_per_px = mm_per_px / 1000
    if not (outlines := trace_outlines(wing, ice, metres_per_px)):
        return None, ["The ice shape was not measured: the section's nose is not inside the frame."]
    # Both shapes use one threshold, so that their icing limits are comparable.
    min_thickness_m = max(_MIN_THICKNESS_PX * metres_per_px, MIN_ICE_THICKNESS_M)
    predicted, warnings = _simulate_shape(forecast, time_s) if forecast and time_s is not None else (None, [])
    if predicted:
        chord_m = float(np.ptp(predicted.clean_m[:, 0]))
        max_error_m = max(_MAX_FIT_ERROR_PX * metres_per_px, _MAX_FIT_ERROR_CHORDS * chord_m)
        outlines, error_m = align_outlines(outlines, predicted.clean_m, max_error_m)
        if error_m > max_error_m:
            warnings.append(
                f"The ice-free outline differs from the stated airfoil by {1000 * error_m:.1f} mm RMS, so the "
                "shapes may not be comparable. Check --mm-per-px, --chord-m, --airfoil and the view."
            )
    comparison = ShapeComparison(time_s=time_s, measured=measure_ice(*outlines, min_thickness_m).to_dict())
    outlines_m = {"measured": outlines.iced_m}
    if predicted:
        comparison.predicted = measure_ice(predicted.clean_m, predicted.iced_m, min_thickness_m).to_dict()
        outlines_m["predicted"] = predicted.iced_m
    write_sheet(directory / SHAPE_TABLE_FILE, [("x_m", "y_m"), *outlines.iced_m.round(6).tolist()])
    title = "Ice shape" if time_s is None else f"Ice shape at {time_s:g} s"
    with replace_atomically(directory / SHAPE_PLOT_FILE) as temporary_path:
        plot_shape_overlay(outlines.clean_m, outlines_m, title).savefig(temporary_path, dpi=120)
    return comparison, warnings


def _simulate_shape(forecast: Forecast, time_s: float) -> tuple[PredictedShape | None, list[str]]:
    try:
        predicted = forecast.simulate_shape(time_s)
    except ImportError:
        return None, ["The ice shape was not predicted: the solver needs `pip install 'wingice[simulate]'`."]
    except InvalidConditions as error:
        return None, [f"The ice shape was not predicted. {error}"]
    if predicted and predicted.uses_mean_conditions:
        return predicted, ["The conditions vary, so the predicted shape uses their time average."]
    return predicted, []
