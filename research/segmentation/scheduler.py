"""Runs the recipe's jobs in processes: rendering on the CPU cores while the GPU trains."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed

import cv2
import torch

from research.segmentation.corpus import render_sample
from research.segmentation.recipe import PRETRAINED, TUNING_RUNS, Recipe
from wingice.runtime import get_cpu_limit

_TRAINING_WORKERS = 3  # one process prepares its next job while the others use the GPU
_HEAD_START_SHARE = 0.08  # of the pretraining images, rendered before training starts


def limit_threads() -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def create_process_pool(worker_count: int) -> ProcessPoolExecutor:
    """One single-threaded job per core is faster, for networks this small, than every core on one job."""
    return ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), limit_threads)


def run_jobs[T](jobs: Sequence[Callable[[], T]]) -> list[T]:
    with create_process_pool(get_cpu_limit()) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def _wait_for(futures: list[Future[None]]) -> None:
    for future in as_completed(futures):
        future.result()


def train_models(recipe: Recipe) -> None:
    with (
        create_process_pool(max(get_cpu_limit() - 2, 1)) as render_pool,
        create_process_pool(min(_TRAINING_WORKERS, get_cpu_limit())) as training_pool,
    ):
        try:
            for _ in range(_TRAINING_WORKERS):  # A pool starts its processes on demand.
                training_pool.submit(limit_threads)
            pretraining_images, tuning_images = (
                [
                    render_pool.submit(
                        render_sample, recipe.sources, recipe.sources.image_directory, kind, index
                    )
                    for kind, index in recipe.list_missing_images(for_pretraining)
                ]
                for for_pretraining in (True, False)
            )
            _wait_for(pretraining_images[: round(_HEAD_START_SHARE * len(pretraining_images))])
            general, fast = (
                training_pool.submit(recipe.train, name, PRETRAINED) for name in ("general", "fast")
            )
            _wait_for([*pretraining_images, *tuning_images, general])
            teachers = [training_pool.submit(recipe.train, "general", run) for run in TUNING_RUNS]
            students = []
            for run, teacher in zip(TUNING_RUNS, teachers, strict=True):
                _wait_for([fast, teacher])
                students.append(training_pool.submit(recipe.train, "fast", run))
            _wait_for(students)
        finally:
            render_pool.shutdown(cancel_futures=True)
            training_pool.shutdown(cancel_futures=True)
