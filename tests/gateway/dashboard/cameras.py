"""Cameras on the shared gateway."""

import time
from urllib.parse import quote

import numpy as np
import simplejpeg

# The gateway expects a frame every 500 s, so one frame's verdict lasts for the whole test run.
FRAMES_PER_S = 0.002
LONG_NAME_PREFIX = "Terminal 2 North Apron Remote Pad"
MARKUP_NAME_PREFIX = "<img src=x onerror=alert(1)> a/b?c#d"
CAMERA_NAMES = [
    *(f"Stand {number}" for number in range(1, 61)),
    *(f"{LONG_NAME_PREFIX} Stand {number}" for number in (113, 114, 115)),
    *(f"{MARKUP_NAME_PREFIX} {number}" for number in (1, 2)),
]
DARK_IMAGE = simplejpeg.encode_jpeg(np.zeros((360, 640, 3), np.uint8))


class Camera:
    def __init__(self, api, name):
        self._api, self.name = api, name
        self.path, self.page_url = (
            f"/v1/cameras/{quote(name, safe='')}",
            f"/#/camera?name={quote(name, safe='')}",
        )

    def send_frame(self, image, **fields):
        data = {"camera": self.name, "captured_at_s": time.time()} | fields
        return self._api.post("/v1/ice/segment", files={"image": image}, data=data).raise_for_status().json()

    def get_state(self):
        return self._api.get(self.path).raise_for_status().json()

    def update(self, **fields):
        self._api.patch(self.path, json=fields).raise_for_status()

    def list_events(self, kind=None):
        """Newest first."""
        parameters = {"camera": self.name, "limit": 1000} | ({"kind": kind} if kind else {})
        return self._api.get("/v1/events", params=parameters).raise_for_status().json()

    def get_alert(self):
        """Return the newest change of verdict."""
        return self.list_events("change")[0]


def limit_board(page, cameras, overrides=None):
    """Hide other tests' cameras and alerts from `page`. `overrides` maps a name to fields to replace."""
    names = {camera.name for camera in cameras}

    def handle(route):
        board = route.fetch().json()
        board["cameras"] = [
            camera | (overrides or {}).get(camera["name"], {})
            for camera in board["cameras"]
            if camera["name"] in names
        ]
        alerts = [alert for alert in board["alerts"]["open"] if alert["camera"] in names]
        board["alerts"] |= {"open": alerts, "open_count": len(alerts)}
        route.fulfill(json=board)

    page.route("**/v1/board", handle)
