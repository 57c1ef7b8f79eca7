"""Kill a loaded gateway with SIGKILL again and again, and check that nothing it announced is lost."""

import argparse
import contextlib
import itertools
import json
import random
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from loadtests.monitoring.scripted_gateway import ScriptedGateway
from tests.camera.harness import wait_until
from tests.gateway.monitoring.harness import run_webhook
from tests.gateway.monitoring.simulation import make_image
from wingice_cli.stack.postgres import run_postgres
from wingice_gateway.storage import outbox

_NEW_CAMERAS_PER_RUN = 4
_RUNS_PER_PHASE = 5  # the database is down in every fourth phase


class KillTest:
    def __init__(self, gateway):
        self.gateway, self.client = gateway, gateway.client
        self._numbers, self._generator = itertools.count(), random.Random(0)
        self._camera_added = threading.Event()
        # What the gateway has announced: in a reply, on the board or in the record.
        self.first_frames, self.iced_cameras, self.alert_ids, self.acknowledgements = {}, set(), set(), set()

    def run_and_kill(self):
        jobs = [self._add_cameras, self._repeat_frames, self._acknowledge_alerts]
        with ThreadPoolExecutor(len(jobs)) as pool, self.gateway.run():
            futures = [pool.submit(job) for job in jobs]
            assert self._camera_added.wait(60)
            time.sleep(self._generator.uniform(0, 0.25))
        self._camera_added.clear()
        for future in futures:
            with contextlib.suppress(httpx.TransportError):
                future.result()

    def _add_cameras(self):
        for _ in range(_NEW_CAMERAS_PER_RUN):
            name, image = f"stand {next(self._numbers)}", make_image("I")
            self.client.send_frames(name, image)
            self.first_frames[name] = image
            self._camera_added.set()

    def _repeat_frames(self):
        while names := [*self.first_frames][-20:]:
            self.client.send_frames(random.choice(names), make_image(random.choice("IIBD")))

    def _acknowledge_alerts(self):
        board = self.client.get_json("/v1/board")
        self.iced_cameras |= {camera["name"] for camera in board["cameras"] if camera["icing_since"]}
        self.alert_ids |= {alert["id"] for alert in board["alerts"]["open"]}
        while self.alert_ids:
            alert_id, name = random.choice([*self.alert_ids]), f"operator {next(self._numbers)}"
            if self.client.acknowledge_alerts([alert_id], name).is_success:
                self.acknowledgements.add((alert_id, name))

    def count_losses(self, receiver):
        def count_undelivered():
            return len(owed_uids - {request.headers["webhook-id"] for request in receiver.accepted})

        wait_until(
            lambda: (
                (it := self.client.get_json("/v1/board")["record"])["working"] and not it["waiting_events"]
            )
        )
        events = page = self.client.get_json("/v1/events", limit=1000)
        while page := self.client.get_json("/v1/events", limit=1000, before=page[-1]["id"]):
            events += page
        alerts = [event for event in events if event["kind"] == "change" and not event["repeated"]]
        ice_alerts = [alert for alert in alerts if alert["reading"]["verdict"] == "ice_detected"]
        frames = {
            it["camera"]: self.client.http.get(f"/v1/events/{it['id']}/frame").content for it in ice_alerts
        }
        owed_uids = {it["uid"] for it in alerts} | {
            request.headers["webhook-id"] for request in receiver.refused
        }
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not count_undelivered(), 120)
        acknowledgements = {(event["alert_id"], event["by"]) for event in events}
        return {
            "ice alerts": len((self.iced_cameras | self.first_frames.keys()) - frames.keys()),
            "frames": sum(frames.get(name) != image for name, image in self.first_frames.items()),
            "listed alerts": len(self.alert_ids - {alert["id"] for alert in alerts}),
            "acknowledgements": len(self.acknowledgements - acknowledgements),
            "webhooks": count_undelivered(),
            "duplicated ice alerts": sum(n - 1 for n in Counter(it["camera"] for it in ice_alerts).values()),
        }


@contextlib.contextmanager
def _lock_sqlite(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


@contextlib.contextmanager
def _stop_postgres(postgres):
    postgres.server.stop()
    yield
    postgres.server.start()
    postgres.server.wait_until_ready()


def run_kills(
    directory, kill_count, use_postgres=False, lease_s=outbox.LEASE_S, runs_per_phase=_RUNS_PER_PHASE
):
    """Return the counts of what was announced and of what was lost. The webhook fails 3 requests in 10."""
    with contextlib.ExitStack() as stack:
        receiver, path = stack.enter_context(run_webhook(directory)), directory / "record.sqlite"
        receiver.respond = lambda request: (500 if random.random() < 0.3 else 204, {}, b"")
        log = stack.enter_context((directory / "postgres.log").open("w"))
        postgres = use_postgres and stack.enter_context(run_postgres(directory / "postgres", log=log))
        test = KillTest(
            ScriptedGateway(directory, postgres.url if postgres else f"sqlite:///{path}", lease_s)
        )
        for phase, runs in enumerate(itertools.batched(range(kill_count), runs_per_phase, strict=False)):
            outage = _stop_postgres(postgres) if postgres else _lock_sqlite(path)
            with outage if phase % 4 == 2 else contextlib.nullcontext():
                for _ in runs:
                    test.run_and_kill()
        receiver.set_status(204)
        with test.gateway.run():
            losses = test.count_losses(receiver)
    announced = {
        "ice alerts": len(test.iced_cameras | test.first_frames.keys()),
        "acknowledgements": len(test.acknowledgements),
        "webhooks": len({request.headers["webhook-id"] for request in receiver.accepted}),
    }
    return announced, losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--postgresql", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        announced_counts, lost_counts = run_kills(
            Path(temporary_directory), arguments.kills, arguments.postgresql
        )
    print(json.dumps({"kills": arguments.kills, "announced": announced_counts, "lost": lost_counts}))
    sys.exit(any(lost_counts.values()))
