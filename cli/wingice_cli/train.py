"""`wingice train`: fit a model to labelled images."""

import argparse

from wingice_cli import finetuning_options, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "It uses a CUDA GPU if there is one. Run the same command again to continue an interrupted one."
    )
    finetuning_options.add_label_flags(parser)
    finetuning_options.add_tuning_flags(parser, "100, and 15 for each image, up to 3000")
    options.add_model_flags(
        parser, "the model to start from: general (the default), fast, or a model directory"
    )
    parser.add_argument(
        "--hold-out",
        action="append",
        default=[],
        metavar="RUN",
        help="score the model on this run (may be repeated; default: about a fifth of the runs)",
    )


def run(args: argparse.Namespace) -> int:
    from wingice_training.finetuning.split import split_dataset
    from wingice_training.finetuning.supervised import get_default_steps, train_model

    base, dataset = finetuning_options.resolve_model_directory(args), finetuning_options.load_dataset(args)
    print(dataset.format_summary())
    split = split_dataset(dataset, args.hold_out)
    job = finetuning_options.build_tuning_job(args, base, get_default_steps(len(split.training)))
    print(split.description, flush=True)
    print(train_model(job, split.training, split.held_out))
    return 0
