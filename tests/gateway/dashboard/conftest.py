"""One gateway and one Chromium for all browser tests. Each test that takes `page` runs at both sizes."""

import httpx
import pytest
import yaml

from tests.gateway.dashboard.browser import DESKTOP, PHONE, launch_chromium, open_page
from tests.gateway.dashboard.cameras import CAMERA_NAMES, FRAMES_PER_S, Camera
from tests.servers import run_gateway
from wingice_gateway.keys import add_key


@pytest.fixture(
    scope="package"
)  # while Playwright runs, its event loop would break asyncio.run in other tests
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def gateway(tmp_path_factory):
    """`gateway.keys` maps a role to its API key."""
    directory = tmp_path_factory.mktemp("dashboard")
    keys = {role: add_key(directory / "keys.yaml", role, role) for role in ("operator", "viewer")}
    cameras = [{"name": name, "rate": FRAMES_PER_S} for name in CAMERA_NAMES]
    (directory / "cameras.yaml").write_text(yaml.safe_dump({"cameras": cameras}))
    with run_gateway(directory, "--keys=keys.yaml", "--cameras=cameras.yaml", "--models=general") as server:
        server.keys, server.unused_camera_names = keys, list(CAMERA_NAMES)
        yield server


@pytest.fixture(scope="package")
def api(gateway):
    with httpx.Client(
        base_url=gateway.rest, headers={"x-api-key": gateway.keys["operator"]}, timeout=30
    ) as client:
        yield client


@pytest.fixture(scope="package")
def create_camera(gateway, api):
    """`create_camera(image)` sends the first frame of an unused camera whose name starts with `prefix`."""

    def create(image, prefix="Stand", **fields):
        name = next(name for name in gateway.unused_camera_names if name.startswith(prefix))
        gateway.unused_camera_names.remove(name)
        camera = Camera(api, name)
        camera.send_frame(image, **fields)
        # A configured camera raises a no_signal alert if its first frame is late.
        if earlier_ids := [event["id"] for event in camera.list_events("change")[1:] if event["open"]]:
            api.post("/v1/acknowledgements", json={"ids": earlier_ids, "by": "Set-up"}).raise_for_status()
        return camera

    return create


@pytest.fixture(scope="package")
def iced_camera(create_camera, iced):
    """Shared: tests must not change it."""
    return create_camera(iced)


@pytest.fixture(params=[PHONE, DESKTOP], ids=["phone", "desktop"])
def device(request):
    return request.param


@pytest.fixture
def page(browser, gateway, device):
    """A blank page, signed in as an operator."""
    with open_page(browser, gateway.rest, device, gateway.keys["operator"]) as page:
        yield page
