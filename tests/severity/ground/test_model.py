import itertools
import shutil

import pytest
import xgboost

from wingice.domain.ground import GroundConditions
from wingice.errors import SetupError
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.severity.ground.boosters import HourlyEstimator
from wingice.severity.ground.model import GroundIcingModel

DRY = "KMSN 101253Z 27012KT 10SM OVC050 M05/M15 A3010"
FREEZING_RAIN = "KMSN 101253Z 09010KT 3SM -FZRA BR OVC007 M02/M03 A3010"
WARM_AND_HUMID = "KMSN 101253Z 18006KT 10SM SCT030 12/09 A3010"


@pytest.fixture(scope="module")
def predict():
    model = GroundIcingModel()
    return lambda metar, exposure_s=3600, **fields: model.predict(
        [GroundConditions(metar, exposure_s, **fields)]
    )[0]


@pytest.mark.parametrize(
    ("groups", "kind"),
    [
        ("09010KT 3SM -FZRA BR OVC007 M02/M03", "freezing_rain"),
        ("09010KT 3000 -FZDZ BR OVC004 M03/M04", "freezing_drizzle"),
        ("20006KT 0300 FZFG VV001 M03/M03", "freezing_fog"),
        ("00000KT 6SM BR CLR M03/M04", "frost"),
        ("3SM -FZRA OVC007 M02/", "freezing_rain"),
        ("20002KT 0300 FZFG VV001 M35/M38", "freezing_fog"),
    ],
)
def test_predict_warns_and_names_kind_in_icing_weather(predict, groups, kind):
    severity = predict(f"KMSN 101253Z {groups} A3010")
    low_mm, high_mm = severity.max_thickness_interval_mm
    assert (severity.level, severity.ice_kind) == ("light", kind)
    assert 0 <= low_mm <= severity.max_thickness_mm <= high_mm


@pytest.mark.parametrize("metar", [DRY, WARM_AND_HUMID, "LEMD 101230Z 24008KT CAVOK 31/08 Q1015 NOSIG"])
def test_predict_returns_none_in_dry_or_warm_weather(predict, metar):
    severity = predict(metar, 12 * 3600)
    assert (severity.level, severity.ice_kind) == ("none", None)
    assert severity.max_thickness_mm < 0.01 and severity.ice_probability < 0.1


@pytest.mark.parametrize(
    "weather", ["-SN", "+SN", "SHSN", "SG", "IC", "PL", "-SHGS", "TSGR", "-RASN", "BLSN", "UP", "//", "FZRN"]
)
def test_predict_never_returns_none_for_frozen_or_illegible_weather(predict, weather):
    severity = predict(DRY.replace("OVC", f"{weather} OVC"))
    assert severity.level != "none"
    assert severity.max_thickness_mm >= 0 and 0 <= severity.ice_probability <= 1


@pytest.mark.parametrize(
    ("conditions", "reason"),
    [
        ({"metar": DRY, "metar_is_stale": True}, "stale"),
        ({"metar": f"{DRY} RMK AO2 SNE20 T10501150"}, "Snow"),
        ({"metar": "KMSN 101253Z 27012KT 10SM OVC050 A3010"}, "no temperature"),
        ({"metar": f"{DRY.replace('101253', '100453')}\n{DRY}", "exposure_s": 8 * 3600}, "apart"),
        ({"metar": None, "air_temperature_c": -5}, "Pass metar"),
        ({"metar": FREEZING_RAIN, "exposure_s": 0}, "can form ice"),
    ],
)
def test_predict_returns_unknown_with_numbers_when_ice_is_not_excluded(predict, conditions, reason):
    severity = predict(**conditions)
    assert severity.level == "unknown" and reason in severity.reason
    assert severity.max_thickness_mm is not None and severity.ice_probability is not None


def test_predict_ignores_ice_groups_of_report(predict):
    remarks = " RMK AO2 SLP198 P0006 {}T10171028"
    assert predict(FREEZING_RAIN + remarks.format("I1025 I6110 ")) == predict(
        FREEZING_RAIN + remarks.format("")
    )


def test_predict_grows_with_exposure_and_with_intensity(predict):
    by_exposure = [predict(FREEZING_RAIN, minutes * 60) for minutes in (0, 10, 60, 240, 1440)]
    for shorter, longer in itertools.pairwise(by_exposure):
        assert shorter.max_thickness_mm < longer.max_thickness_mm
        assert shorter.ice_probability <= longer.ice_probability
    light, moderate, heavy = (
        predict(FREEZING_RAIN.replace("-", sign)).max_thickness_mm for sign in ("-", "", "+")
    )
    assert light < moderate < heavy


def test_predict_adds_each_report_over_the_time_before_it(predict):
    reports = [FREEZING_RAIN.replace("1253", "1053"), FREEZING_RAIN.replace("1253", "1153"), DRY]
    expected_mm = 2 * predict(FREEZING_RAIN).max_thickness_mm + predict(DRY).max_thickness_mm
    assert predict("\n".join(reversed(reports)), 3 * 3600).max_thickness_mm == pytest.approx(
        expected_mm, abs=1e-3
    )
    assert predict("\n".join(reports), 3600) == predict(DRY)


def test_predict_uses_air_temperature_in_place_of_reports(predict):
    fog = "KMSN 101253Z 18008KT 1/4SM FG VV002 04/04 A3010"
    assert (predict(fog).level, predict(fog, air_temperature_c=-2).level) == ("none", "light")


def test_predict_gives_frost_only_when_skin_is_below_freezing_and_frost_point(predict):
    cold_soaked = predict(WARM_AND_HUMID, skin_temperature_c=-5)
    assert (cold_soaked.level, cold_soaked.ice_kind) == ("light", "frost")
    assert cold_soaked.ice_probability > 0.9 and cold_soaked.out_of_range == ["skin_temperature_c"]
    assert predict(WARM_AND_HUMID, skin_temperature_c=2).level == "none"
    assert predict(DRY, skin_temperature_c=-5).level == "none"


def test_predict_gives_clear_ice_when_warm_rain_meets_cold_skin(predict):
    severity = predict(WARM_AND_HUMID.replace("SCT", "RA OVC"), skin_temperature_c=-4)
    assert (severity.ice_kind, severity.ice_type) == ("rain_on_cold_soaked_wing", "glaze")


def test_predict_keeps_ice_when_skin_is_warm(predict):
    assert (
        predict(FREEZING_RAIN, skin_temperature_c=5).max_thickness_mm
        == predict(FREEZING_RAIN).max_thickness_mm
    )


def test_estimator_files_load_in_plain_xgboost_and_are_verified(tmp_path):
    for path in (BUNDLED_MODELS_DIRECTORY / "severity").glob("ground*"):
        shutil.copy(path, tmp_path)
    assert xgboost.Booster(model_file=tmp_path / "ground_thickness.ubj").num_boosted_rounds() > 0
    shutil.copy(tmp_path / "ground_trace.ubj", tmp_path / "ground_thickness.ubj")
    with pytest.raises(SetupError, match="does not match"):
        HourlyEstimator.load(tmp_path)
    (tmp_path / "ground_trace.ubj").unlink()
    with pytest.raises(SetupError, match="ground_trace"):
        HourlyEstimator.load(tmp_path)
