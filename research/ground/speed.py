"""Time 10,000 distinct real reports: `python -m research.ground.speed DATA_DIRECTORY [URL ...]`."""

import argparse
import time
from pathlib import Path

from research.ground.dataset import read_rows
from wingice import Client

_REPORT_COUNT = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("urls", nargs="*", help="servers to time after the client in this process")
    arguments = parser.parse_args()
    # Reports with a temperature remark, of which none is refused.
    reports = [row["metar"] for row in read_rows(arguments.data_directory) if " T1" in row["metar"]]
    for index, url in enumerate([None, *arguments.urls]):
        # Each client gets other reports, so that none is answered from a cache.
        start = index * _REPORT_COUNT % (len(reports) - _REPORT_COUNT)
        rows = [
            {"parked": True, "metar": each, "exposure_min": 60}
            for each in reports[start : start + _REPORT_COUNT]
        ]
        with Client(url) as client:
            client.severity(rows[0])
            started_s = time.perf_counter()
            answers = client.severity_batch(rows)
            print(
                f"{url or 'in process'}: {len(answers):,} reports in {time.perf_counter() - started_s:.2f} s"
            )


if __name__ == "__main__":
    main()
