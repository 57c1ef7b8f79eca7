"""Write generated images and their masks to a directory. Run again to resume or extend the dataset."""

import argparse
import os
import sys
from pathlib import Path

from wingice.synth.dataset import run_with_progress, write_dataset

# One thread per worker. The malloc thresholds keep freed arrays mapped: page faults cost 25% otherwise.
_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m wingice.synth", description=__doc__)
    parser.add_argument("out", type=Path, help="output directory")
    parser.add_argument("--count", type=int, default=1000, help="number of images (default %(default)s)")
    parser.add_argument("--start", type=int, default=0, help="the first seed (default %(default)s)")
    parser.add_argument(
        "--size", type=int, default=448, help="the longer side, in pixels (default %(default)s)"
    )
    parser.add_argument("--workers", type=int, default=os.cpu_count() or 1, help="default: one per core")
    parser.add_argument(
        "--panoramas", type=Path, help="directory of .hdr panoramas, for light and backgrounds"
    )
    args = parser.parse_args(argv)
    if args.start < 0 or min(args.count, args.workers) < 1:
        parser.error("--count and --workers must be at least 1, and --start at least 0")
    for name, value in _WORKER_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    written = write_dataset(
        args.out, range(args.start, args.start + args.count), args.size, args.workers, args.panoramas
    )
    return run_with_progress(written, args.count, args.out)


if __name__ == "__main__":
    sys.exit(main())
