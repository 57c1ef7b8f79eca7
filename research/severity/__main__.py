"""python -m research.severity {model,study}. `make severity` and `make severity-study` run these."""

import argparse
import json
from pathlib import Path

from research.severity import recipe, study, study_data, sweep
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY
from wingice.runtime import get_cpu_limit
from wingice_training.severity.measurements import read_tunnel


def main() -> None:
    parser = argparse.ArgumentParser("python -m research.severity")
    parser.add_argument("job", choices=("model", "study"))
    parser.add_argument("--tunnel", type=Path, help="the directory of tunnel data, for `model`")
    parser.add_argument(
        "--runs", type=Path, help="the cache of the solver's runs; a new path runs them again"
    )
    parser.add_argument("--out", type=Path, help="default: the bundled model, or docs/images")
    parser.add_argument("--cases", type=int, default=sweep.SWEEP_CASE_COUNT, help="in the sweep")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.job == "study":
        cache_path = args.runs or Path("build/severity/study.jsonl")
        runs = sweep.run_sweep(study_data.list_study_cases(), cache_path, get_cpu_limit())
        report = study.run_study(runs, args.out or Path("docs/images"), args.seed)
    elif not args.tunnel:
        parser.error("model needs --tunnel")
    else:
        tunnel = read_tunnel(args.tunnel)
        runs = sweep.run_sweep(
            sweep.sample_cases(args.cases, args.seed), args.runs or sweep.SWEEP_FILE, get_cpu_limit()
        )
        report = recipe.build_model(
            runs, tunnel, args.out or BUNDLED_MODELS_DIRECTORY / "severity", args.seed
        ).metrics
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
