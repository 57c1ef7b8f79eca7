import csv

import numpy as np
import pytest

from wingice.physics.envelopes import ENVELOPES

CLOUDS = {"continuous": "stratiform", "intermittent": "cumuliform"}


def test_appendix_c_envelopes_match_the_reference_tables(shared_data):
    reference = shared_data / "tunnel" / "reference"
    for row in csv.DictReader((reference / "appendix_c_lwc.csv").read_text().splitlines()):
        envelope = ENVELOPES[CLOUDS[row["envelope"]]]
        lwcs_g_m3 = envelope.interpolate_lwc_g_m3(np.array(float(row["temperature_c"])))
        lwc_g_m3 = np.interp(float(row["mvd_um"]), envelope.mvd_um, lwcs_g_m3)
        assert lwc_g_m3 == pytest.approx(float(row["lwc_g_m3"]))
    for row in csv.DictReader((reference / "appendix_c_extent.csv").read_text().splitlines()):
        factor = ENVELOPES[CLOUDS[row["envelope"]]].compute_extent_factor(
            np.array(float(row["extent_nmi"]) * 1852)
        )
        assert factor == pytest.approx(float(row["lwc_factor"]))
