"""The XGBoost boosters that estimate one hour's ice from one report, and their files."""

import functools
import hashlib
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from wingice.domain.metar import WeatherReport
from wingice.errors import SetupError
from wingice.severity.ground.features import FEATURES, compute_features

if TYPE_CHECKING:
    import xgboost

MANIFEST_NAME = "ground.json"
# Log odds of a trace or more; log odds of 0.25 mm or more; log thickness given that much.
BOOSTER_NAMES = ("ground_trace", "ground_measurable", "ground_thickness")
MAX_TEMPERATURE_C = 5.0  # the sensors measured no ice above 2 C
# The expected thickness underestimates days that ice, so its probability factor saturates at 2/3.
_PROBABILITY_GAIN = 1.5


class Calibration(BaseModel):
    """Constants fitted to out-of-fold margins."""

    probability_slope: float = 1
    probability_intercept: float = 0
    warning_probability: float = 0.1  # the hourly probability from which the level is at least `light`
    exclusion_probability: float = 0.1  # the hourly probability below which the level may be `none`
    low_ratio: float = 0  # the interval's ends, over the thickness given ice
    high_ratio: float = 1
    hazard_exponent: float = 1  # the hazard of T hours is that of one hour times T ** (1 / hazard_exponent)


class GroundManifest(BaseModel):
    features: list[str]
    sha256: dict[str, str]
    calibration: Calibration
    metrics: dict[str, dict[str, float]] = {}


class HourlyIce(NamedTuple):
    probability: float
    rate_mm_h: float
    low_mm_h: float
    high_mm_h: float


def compute_margins(
    boosters: Sequence[xgboost.Booster], features: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Return one row of margins for each of `BOOSTER_NAMES`."""
    return np.array([each.inplace_predict(features, predict_type="margin") for each in boosters], float)


def _sigmoid(margin: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(1 / (1 + np.exp(-margin)))


def convert_margins(margins: NDArray[np.float64], calibration: Calibration) -> NDArray[np.float64]:
    """Return one row for each field of `HourlyIce`."""
    trace, measurable, log_thickness = margins
    probability = _sigmoid(
        calibration.probability_slope * (trace + measurable) + calibration.probability_intercept
    )
    measurable_probability, thickness_mm = _sigmoid(measurable), np.exp(log_thickness)
    rate_mm_h = thickness_mm * np.minimum(_PROBABILITY_GAIN * measurable_probability, 1)
    # The interval includes 0 unless ice is nearly certain, and narrows to 0 where ice is excluded.
    low_mm_h = thickness_mm * calibration.low_ratio * np.clip((measurable_probability - 0.8) / 0.15, 0, 1)
    high_mm_h = (
        thickness_mm * calibration.high_ratio * np.minimum(probability / calibration.exclusion_probability, 1)
    )
    return np.array(
        [probability, rate_mm_h, np.minimum(low_mm_h, rate_mm_h), np.maximum(high_mm_h, rate_mm_h)]
    )


class HourlyEstimator:
    """Thread safe. XGBoost takes a second to import, so the boosters are parsed at first use."""

    def __init__(self, booster_bytes: Mapping[str, bytes], calibration: Calibration) -> None:
        self.booster_bytes, self.calibration = booster_bytes, calibration
        content = b"".join([*booster_bytes.values(), calibration.model_dump_json().encode()])
        self.hash = hashlib.sha256(content).hexdigest()

    @classmethod
    def load(cls, directory: Path) -> Self:
        try:
            manifest = GroundManifest.model_validate_json((directory / MANIFEST_NAME).read_bytes())
            booster_bytes = {name: (directory / f"{name}.ubj").read_bytes() for name in BOOSTER_NAMES}
        except (OSError, ValidationError) as error:
            raise SetupError(f"The ground icing model cannot be read: {error}. Reinstall wingice.") from None
        if manifest.features != list(FEATURES) or manifest.sha256 != _hash_files(booster_bytes):
            raise SetupError(
                f"The ground icing model does not match {directory / MANIFEST_NAME}. Reinstall wingice."
            )
        return cls(booster_bytes, manifest.calibration)

    def save(self, directory: Path, metrics: dict[str, dict[str, float]]) -> None:
        for name, content in self.booster_bytes.items():
            (directory / f"{name}.ubj").write_bytes(content)
        manifest = GroundManifest(
            features=list(FEATURES),
            sha256=_hash_files(self.booster_bytes),
            calibration=self.calibration,
            metrics=metrics,
        )
        (directory / MANIFEST_NAME).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @functools.cached_property
    def boosters(self) -> list[xgboost.Booster]:
        import xgboost

        boosters = [
            xgboost.Booster({"nthread": 1}, model_file=bytearray(self.booster_bytes[name]))
            for name in BOOSTER_NAMES
        ]
        for booster in boosters:  # at exit, XGBoost's library may be unloaded before a booster is freed
            weakref.finalize(self, booster.__del__)
        return boosters

    def estimate_hours(self, reports: Sequence[WeatherReport]) -> list[HourlyIce]:
        if not reports:
            return []
        features = np.array([compute_features(report) for report in reports], np.float32)
        estimates = convert_margins(compute_margins(self.boosters, features), self.calibration)
        is_warm = features[:, list(FEATURES).index("temperature_c")] > MAX_TEMPERATURE_C
        estimates[:, is_warm & ~(features[:, list(FEATURES).index("freezing_liquid")] > 0)] = 0
        return [HourlyIce(*row) for row in estimates.T.tolist()]


def _hash_files(booster_bytes: Mapping[str, bytes]) -> dict[str, str]:
    return {f"{name}.ubj": hashlib.sha256(content).hexdigest() for name, content in booster_bytes.items()}
