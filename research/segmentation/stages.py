"""`python -m research.segmentation STAGE...`: the stages that rebuild the bundled segmentation models.

An interrupted stage resumes when it is run again with the same work directory.
"""

import argparse
import json
import shutil
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from research.segmentation import checks
from research.segmentation.benchmark_sets import list_scored_photos
from research.segmentation.calibration import calibrate_continued_model, collect_cases, write_thresholds
from research.segmentation.continuation import Continuation
from research.segmentation.corpus import TUNNEL_VIEWS
from research.segmentation.gallery import draw_gallery
from research.segmentation.models import MANIFESTS, load_pretrained_encoder
from research.segmentation.photos import FOLDS
from research.segmentation.recipe import ALL_FOLDS, FOLD_RUNS, TUNING_RUNS, Recipe
from research.segmentation.scenes import extract_scenes
from research.segmentation.scheduler import limit_threads, run_jobs, train_models
from research.segmentation.scoring import (
    score_fold,
    score_ice_free_tests,
    score_pasted_tests,
    summarise_scores,
)
from research.segmentation.sources import Sources
from research.segmentation.study import STUDY_ROWS, Study
from research.segmentation.surfaces import write_surface_masks
from research.segmentation.tile_calibration import calibrate_tiles
from wingice.imaging.encode import encode_png
from wingice.registry.manifest import BUNDLED_MODELS_DIRECTORY, MANIFEST_FILE, SegmentationManifest
from wingice.segmentation.network import Network
from wingice_training.loop import select_device

_FOLD_CHECKS = {"verdict_changes": checks.count_verdict_changes, "occlusion": checks.count_occluded_verdicts}
_CHECKS = (*_FOLD_CHECKS, *TUNNEL_VIEWS, "stills")


def _print_figures(title: str, figures: checks.Figures) -> None:
    for name, values in figures.items():
        print(f"{title} {name}: {json.dumps(values)}", flush=True)


def _record_metrics(model_directory: Path, metrics: checks.Figures) -> None:
    manifest = SegmentationManifest.read(model_directory)
    manifest.metrics |= metrics
    manifest.write(model_directory)


def prepare_sources(recipe: Recipe, args: argparse.Namespace) -> None:
    sources = recipe.sources
    extract_scenes(sources.scene_directory, sources.work_directory / "packages")
    photos = sources.read_bare_photos()
    if not all(photo.mask_path.exists() for photo in photos):
        write_surface_masks(
            photos, sources.list_scenes("train"), load_pretrained_encoder().to(select_device())
        )


def continue_models(recipe: Recipe, args: argparse.Namespace) -> None:
    """Replaces the stages `train`, `calibrate` and `cross-validate`."""
    continuation = Continuation(recipe.sources, args.base)
    directories = {name: recipe.get_model_directory(name, ALL_FOLDS) for name in args.models}
    for name, directory in directories.items():
        continuation.write_model(name, directory)
    for calibrate in (calibrate_continued_model, calibrate_tiles):
        run_jobs([partial(calibrate, recipe.sources, directory) for directory in directories.values()])


def calibrate_models(recipe: Recipe, args: argparse.Namespace) -> None:
    """A fold's thresholds come from the other folds' cases, and the bundled model's from all of them."""
    for name in args.models:
        directories = run_jobs([partial(recipe.export_run, name, run) for run in TUNING_RUNS])
        jobs = [partial(collect_cases, recipe.sources, directories[fold], fold) for fold in FOLDS]
        cases = [case for fold_cases in run_jobs(jobs) for case in fold_cases]
        (recipe.sources.work_directory / f"{name}-cases.json").write_text(json.dumps(cases))
        for fold, directory in zip((*FOLDS, None), directories, strict=True):
            write_thresholds(directory, [case for case in cases if case.fold != fold])
        run_jobs([partial(calibrate_tiles, recipe.sources, directory) for directory in directories])


def cross_validate_models(recipe: Recipe, args: argparse.Namespace) -> None:
    for name in args.models:
        jobs = [
            partial(score_fold, recipe.sources, recipe.export_run(name, FOLD_RUNS[fold]), fold)
            for fold in FOLDS
        ]
        by_fold = run_jobs(jobs)
        scored = [pair for pairs in by_fold for pair in pairs]
        subsets = {"cross_validated": scored, "colour": [pair for pair in scored if pair[0].is_colour]}
        subsets |= {f"fold_{fold}": pairs for fold, pairs in zip(FOLDS, by_fold, strict=True)}
        _record_metrics(recipe.export_run(name, ALL_FOLDS), {"cross_validated": summarise_scores(scored)})
        (recipe.sources.work_directory / f"{name}-gallery.png").write_bytes(encode_png(draw_gallery(scored)))
        _print_figures(name, {subset: summarise_scores(pairs) for subset, pairs in subsets.items()})


def score_test_images(recipe: Recipe, args: argparse.Namespace) -> None:
    for name in args.models:
        directory = recipe.export_run(name, ALL_FOLDS)
        jobs = [partial(score_ice_free_tests, recipe.sources, directory)]
        if args.base:
            jobs += [partial(score_pasted_tests, recipe.sources, directory, fold) for fold in (None, *FOLDS)]
        else:
            jobs += [
                partial(score_pasted_tests, recipe.sources, recipe.export_run(name, run), fold)
                for fold, run in FOLD_RUNS.items()
            ]
        totals: dict[str, Counter[str]] = {}
        for counts in run_jobs(jobs):
            totals |= {
                subset: totals.get(subset, Counter()) + verdicts for subset, verdicts in counts.items()
            }
        _record_metrics(directory, {"test": totals})
        _print_figures(name, totals)


def bundle_models(recipe: Recipe, args: argparse.Namespace) -> None:
    for name in args.models:
        directory = recipe.export_run(name, ALL_FOLDS)
        for file_name in (*SegmentationManifest.read(directory).files, MANIFEST_FILE):
            shutil.copyfile(directory / file_name, BUNDLED_MODELS_DIRECTORY / name / file_name)


def _run_check(recipe: Recipe, name: str, check: str) -> checks.Figures:
    if check in _FOLD_CHECKS:
        counts = Counter[str]()
        for fold, run in FOLD_RUNS.items():
            network = Network(recipe.export_run(name, run))
            counts.update(_FOLD_CHECKS[check](network, list_scored_photos(recipe.sources, fold)))
        return dict(counts)
    network = Network(recipe.export_run(name, ALL_FOLDS))
    return (
        checks.score_generated_stills(network)
        if check == "stills"
        else checks.score_tunnel_runs(network, check)
    )


def run_checks(recipe: Recipe, args: argparse.Namespace) -> None:
    for name in args.models:
        figures = run_jobs([partial(_run_check, recipe, name, check) for check in args.checks])
        _print_figures(name, dict(zip(args.checks, figures, strict=True)))


def run_study(recipe: Recipe, args: argparse.Namespace) -> None:
    study = Study((args.width, args.width * 2 // 3), args.runs, args.steps)
    directory = recipe.sources.work_directory / f"study-{args.width}-{args.runs}-{args.steps}"
    jobs = [
        partial(study.score_row, name, directory / f"{index}.safetensors")
        for index, name in enumerate(STUDY_ROWS)
    ]
    _print_figures("study", dict(zip(STUDY_ROWS, run_jobs(jobs), strict=True)))


_STAGES: dict[str, Callable[[Recipe, argparse.Namespace], None]] = {
    "prepare": prepare_sources,
    "train": lambda recipe, _: train_models(recipe),
    "continue": continue_models,
    "calibrate": calibrate_models,
    "cross-validate": cross_validate_models,
    "test": score_test_images,
    "bundle": bundle_models,
    "check": run_checks,
    "study": run_study,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m research.segmentation", description=__doc__)
    parser.add_argument("stages", nargs="+", choices=_STAGES)
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data"), help="holds photos, skin and aircraft"
    )
    parser.add_argument("--work", type=Path, default=Path("build/segmentation"))
    parser.add_argument(
        "--length", type=float, default=1, help="for train: multiplies the images and the steps"
    )
    parser.add_argument(
        "--base", type=Path, help="for continue and its test: holds the models general and fast"
    )
    parser.add_argument("--models", nargs="+", choices=MANIFESTS, default=list(MANIFESTS), help="after train")
    parser.add_argument("--checks", nargs="+", choices=_CHECKS, default=_CHECKS, help="for check")
    parser.add_argument(
        "--width", type=int, choices=(96, 192, 384, 768), default=Study.size[0], help="for study"
    )
    parser.add_argument("--runs", type=int, default=Study.run_count, help="for study")
    parser.add_argument("--steps", type=int, default=Study.steps, help="for study")
    args = parser.parse_args()
    if "continue" in args.stages and not args.base:
        parser.error("the stage continue requires --base")
    limit_threads()
    for stage in args.stages:
        _STAGES[stage](Recipe(Sources(args.data, args.work), args.length), args)
