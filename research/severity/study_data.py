"""The conditions of Li and others (2020): 217 clouds by 8 exposures, on one wing at one speed."""

import numpy as np

from research.severity.sweep import Case
from wingice.domain.conditions import Conditions
from wingice.domain.flight import Cloud
from wingice.physics.envelopes import ENVELOPES

TIMES_S = tuple(60.0 * minutes for minutes in (1, 3, 6, 10, 15, 20, 25, 30))
# The paper reads its pairs off the two envelopes at -22 F, over these droplet sizes, and does not list
# them. Here they are evenly spaced along both curves.
PAIRS: dict[Cloud, tuple[float, float, int]] = {"stratiform": (15, 40, 78), "cumuliform": (5, 50, 139)}
_CURVE_C = -30.0


def list_study_cases() -> list[Case]:
    cases = []
    for cloud, (min_mvd_um, max_mvd_um, count) in PAIRS.items():
        envelope, sizes_um = ENVELOPES[cloud], np.linspace(min_mvd_um, max_mvd_um, count)
        lwcs_g_m3 = np.interp(sizes_um, envelope.mvd_um, envelope.interpolate_lwc_g_m3(np.array(_CURVE_C)))
        for lwc, mvd in zip(lwcs_g_m3.tolist(), sizes_um.tolist(), strict=True):
            flight = Conditions(setup="paper", lwc_g_m3=lwc, mvd_um=mvd, exposure_s=TIMES_S[-1]).to_flight()
            assert flight is not None
            cases.append(Case(flight, TIMES_S))
    return cases
