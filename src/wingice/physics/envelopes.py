"""The icing envelopes of 14 CFR 25: Appendix C (figures 1, 3, 4 and 6) and Appendix O (figures 1, 4 and 7)."""

from typing import NamedTuple

import numpy as np

from wingice.domain.flight import Cloud
from wingice.physics.airfoil import Array

NAUTICAL_MILE_M = 1852.0


class Envelope(NamedTuple):
    mvd_um: Array
    temperature_c: Array
    lwc_g_m3: Array  # by droplet size, then temperature, over the standard distance
    extent_nmi: Array
    lwc_factor: Array

    def interpolate_lwc_g_m3(self, temperature_c: Array) -> Array:
        """Return the maximum LWC at each of `mvd_um`, along a new last axis."""
        return np.stack([np.interp(temperature_c, self.temperature_c, row) for row in self.lwc_g_m3], axis=-1)

    def compute_extent_factor(self, distance_m: Array) -> Array:
        """Return the factor on LWC for a cloud `distance_m` long. It is constant beyond the curve's ends."""
        extent = np.log(np.maximum(distance_m, 1.0) / NAUTICAL_MILE_M)
        return np.asarray(np.exp(np.interp(extent, np.log(self.extent_nmi), np.log(self.lwc_factor))))


# Appendix O, figure 7, is a straight line over the logarithm of the extent.
_LARGE_DROP_EXTENT_NMI = np.array([1.0, 2, 5, 10, 17.4, 30, 50, 80, 120, 170, 230, 300])
_LARGE_DROP_FACTOR = 1 - 0.213 * np.log10(_LARGE_DROP_EXTENT_NMI / 17.4)

ENVELOPES: dict[Cloud, Envelope] = {
    "stratiform": Envelope(
        np.array([15.0, 20, 25, 30, 35, 40]),
        np.array([-30.0, -20, -10, 0]),
        np.array(
            [
                [0.2, 0.3, 0.6, 0.8],
                [0.14, 0.21, 0.425, 0.635],
                [0.1, 0.15, 0.3, 0.5],
                [0.07, 0.11, 0.22, 0.375],
                [0.05, 0.08, 0.15, 0.26],
                [0.04, 0.06, 0.1, 0.155],
            ]
        ),
        np.array([5.0, 10, 17.4, 50, 170, 310]),
        np.array([1.34, 1.16, 1, 0.665, 0.325, 0.2]),
    ),
    "cumuliform": Envelope(
        np.array([15.0, 17.5, 20, 22.5, 25, 30, 35, 40, 50]),
        np.array([-40.0, -30, -20, -10, 0]),
        np.array(
            [
                [0.25, 1.1, 1.925, 2.5, 2.9],
                [0.23, 1.044, 1.8125, 2.44, 2.81],
                [0.21, 0.988, 1.7, 2.2, 2.5],
                [0.18, 0.8505, 1.425, 1.78, 2.1],
                [0.15, 0.713, 1.15, 1.45, 1.75],
                [0.1, 0.5, 0.8, 1.025, 1.325],
                [0.075, 0.35, 0.575, 0.713, 1],
                [0.06, 0.25, 0.4, 0.513, 0.75],
                [0.05, 0.1, 0.188, 0.3, 0.413],
            ]
        ),
        np.array([0.26, 0.5, 1, 2.61, 5.21]),
        np.array([1.35, 1.297, 1.19, 1, 0.85]),
    ),
    # Appendix O has two drop spectra for each, with an MVD under and over 40 um. The MVDs are those of
    # figures 2 and 5. These values have not been checked against the printed figures.
    "freezing_drizzle": Envelope(
        np.array([20.0, 110]),
        np.array([-25.0, 0]),
        np.array([[0.29, 0.44], [0.18, 0.27]]),
        _LARGE_DROP_EXTENT_NMI,
        _LARGE_DROP_FACTOR,
    ),
    "freezing_rain": Envelope(
        np.array([19.0, 526]),
        np.array([-13.0, 0]),
        np.array([[0.25, 0.31], [0.21, 0.26]]),
        _LARGE_DROP_EXTENT_NMI,
        _LARGE_DROP_FACTOR,
    ),
}
