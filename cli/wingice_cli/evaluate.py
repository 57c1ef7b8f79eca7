"""`wingice evaluate`: score a model on labelled images."""

import argparse
import json
import sys
from pathlib import Path

from wingice_cli import finetuning_options, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    finetuning_options.add_label_flags(parser)
    options.add_model_flags(parser)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write each image's score, and the worst, here"
    )
    parser.add_argument(
        "--worst",
        type=options.parse_positive_int,
        default=5,
        metavar="N",
        help="how many to show (default: 5)",
    )
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from wingice.video.observer import Observer
    from wingice_training.finetuning.evaluation import evaluate_model, format_metrics_table, write_report

    dataset = finetuning_options.load_dataset(args)
    print(dataset.format_summary(), file=sys.stderr if args.json else sys.stdout, flush=True)
    observer = Observer(finetuning_options.resolve_model_directory(args), args.encoder_dir)
    evaluation = evaluate_model(observer, tqdm(dataset.items, unit="image", disable=None, leave=False))
    if args.out:
        write_report(evaluation, observer, args.out, min(args.worst, 99))
    if args.json:
        print(json.dumps({"model": observer.manifest.hash, **evaluation.compute_metrics()}))
        return 0
    print(format_metrics_table([(observer.manifest.name, evaluation.compute_metrics())]))
    for score in evaluation.list_worst(args.worst):
        summary = (
            "false alarm"
            if not score.is_iced
            else f"IoU {score.counts.iou:.3f}"
            if score.is_detected
            else "ice missed"
        )
        print(f"Among the worst: {score.example.name}: {summary}")
    print(
        f"Each image's score, and the worst, are in {args.out}" if args.out else "To see them, add --out DIR."
    )
    return 0
