"""Time the board and the record with 1,000 cameras and 1,000,000 events, over REST and in Chromium.

The cameras' verdicts are scripted. A third of the events are open alerts.
"""

import argparse
import contextlib
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sqlalchemy as sa
import yaml

from loadtests.monitoring.scripted_gateway import ScriptedGateway
from tests.gateway.dashboard.browser import DESKTOP, launch_chromium
from tests.gateway.monitoring.simulation import make_image
from wingice_cli.stack.postgres import run_postgres
from wingice_gateway.storage.database import Database

CAMERA_COUNT, EVENT_COUNT, _RECORD_DAYS, _REPEAT_COUNT = 1000, 1_000_000, 365, 5
_ROUTES = [
    "board",
    "events",
    "events?camera=Stand 7",
    "events?kind=settings",
    "record/cameras",
    "report/Stand 7",
]
_PAGES = {"": ".tile", "record": ".event", "record?camera=Stand+7": ".event"}  # and what shows when loaded
# Copies the first event, so that each row has a real entry's size.
_INSERT_EVENTS = sa.text("""
    INSERT INTO events (uid, at_s, camera, kind, verdict, open, evidence_id, entry)
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :event_count)
    SELECT 'copy-' || (n + 10000000), :first_s + n * :step_s, 'Stand ' || (n % :camera_count), kind, verdict,
        n % 3 = 0, evidence_id, entry
    FROM numbers, (SELECT * FROM events WHERE verdict = 'ice_detected' ORDER BY id LIMIT 1) AS first
""")


def fill_record(client, database_url):
    def send_first_frame(index):
        client.send_frames(f"Stand {index}", make_image("IBBBDBBB"[index % 8]), parked="true")

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(send_first_frame, range(CAMERA_COUNT)))
    duration_s = _RECORD_DAYS * 86_400
    values = {"event_count": EVENT_COUNT, "camera_count": CAMERA_COUNT, "step_s": duration_s / EVENT_COUNT}
    with contextlib.closing(Database(database_url)) as database, database.writing() as connection:
        connection.execute(_INSERT_EVENTS, values | {"first_s": time.time() - duration_s - 600})
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have done over the year


def summarise_ms(times_ms):
    return {"median_ms": round(statistics.median(times_ms)), "max_ms": round(max(times_ms))}


def time_page_ms(browser, url, selector):
    """From navigation in a new browser profile until `selector` has been painted."""
    with browser.new_page(**DESKTOP) as page:
        page.add_init_script(
            f"new MutationObserver(() => document.querySelector('{selector}') && requestAnimationFrame(() =>"
            "setTimeout(() => window.readyMs ??= performance.now())))"
            ".observe(document, {subtree: true, childList: true})"
        )
        page.goto(url, wait_until="commit")
        return page.wait_for_function("() => window.readyMs", polling=100).json_value()


def measure_loading(directory, database_url):
    cameras = [
        {"name": f"Stand {index}", "rate": 0.002} for index in range(CAMERA_COUNT)
    ]  # no signal timeout
    (directory / "gateway.yaml").write_text(yaml.safe_dump({"cameras": cameras}))
    gateway = ScriptedGateway(directory, database_url)
    client = gateway.client
    with gateway.run(), launch_chromium() as browser:
        fill_record(client, database_url)
        while client.get_json("/v1/board")["alerts"]["open_count"] < EVENT_COUNT // 3:
            time.sleep(0.5)
        for route in _ROUTES:
            responses = (client.http.get(f"/v1/{route}").raise_for_status() for _ in range(_REPEAT_COUNT))
            print(
                f"/v1/{route}",
                json.dumps(summarise_ms([it.elapsed.total_seconds() * 1000 for it in responses])),
            )
        for path, selector in _PAGES.items():
            times_ms = [
                time_page_ms(browser, f"{gateway.url}/#/{path}", selector) for _ in range(_REPEAT_COUNT)
            ]
            print(f"/#/{path}", json.dumps(summarise_ms(times_ms)), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true")
    with contextlib.ExitStack() as stack:
        use_postgres, root = (
            parser.parse_args().postgresql,
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
        )
        log = stack.enter_context((root / "postgres.log").open("w"))
        postgres = use_postgres and stack.enter_context(run_postgres(root / "postgres", log=log))
        measure_loading(root, postgres.url if postgres else f"sqlite:///{root}/record.sqlite")
