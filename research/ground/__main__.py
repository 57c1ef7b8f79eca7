"""Rebuild and score the ground icing model: `python -m research.ground DATA_DIRECTORY OUTPUT_DIRECTORY`."""

import argparse
import json
from pathlib import Path

from research.ground.dataset import convert_to_icao, read_hours
from research.ground.recipe import TrainingSet
from research.ground.scoring import compare_forms, predict_held_out, score_answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="holds reports.csv.gz and stations.csv")
    parser.add_argument("output_directory", type=Path)
    arguments = parser.parse_args()
    training_set = TrainingSet(read_hours(arguments.data_directory))
    folds, estimator = training_set.cross_validate()
    hours = [
        hour for hour, is_scored in zip(training_set.hours, training_set.is_scored, strict=True) if is_scored
    ]
    us_answers = predict_held_out(hours, folds, str)
    icao_answers = predict_held_out(hours, folds, convert_to_icao)
    metrics = {
        "us_form": score_answers(hours, us_answers),
        "icao_form": score_answers(hours, icao_answers),
        "icao_against_us": compare_forms(us_answers, icao_answers),
    }
    estimator.save(arguments.output_directory, metrics)
    print(json.dumps({"calibration": estimator.calibration.model_dump(), **metrics}, indent=2))


if __name__ == "__main__":
    main()
