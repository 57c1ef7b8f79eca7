"""Chromium, pages that fail on any script error, and helpers for slow requests, keyboard use and axe-core."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.servers import require_program

# The two devices also differ in colour scheme, so that both are tested.
PHONE = {
    "viewport": {"width": 390, "height": 720},
    "has_touch": True,
    "is_mobile": True,
    "color_scheme": "light",
}
DESKTOP = {"viewport": {"width": 1440, "height": 900}, "color_scheme": "dark"}

TIMEOUT_MS = 20_000
MAX_TAB_PRESSES = 150

expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def launch_chromium():
    executable_path = require_program("chromium")
    with sync_playwright() as playwright:
        arguments = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=executable_path, args=arguments)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_page(browser, origin, device, api_key=None):
    """Yield a blank page whose base URL is `origin`, signed in if `api_key` is given.

    Fails on a script error, a native dialog, a CSP violation, a request to another origin or horizontal overflow.
    """
    errors = []
    allowed_prefixes = (origin, "blob:", "data:")
    with browser.new_context(base_url=origin, locale="en-GB", timezone_id="UTC", **device) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda event: errors.append(event.error))
        context.on("dialog", errors.append)
        context.on(
            "console", lambda message: "Security Policy" in message.text and errors.append(message.text)
        )
        context.on(
            "request", lambda request: request.url.startswith(allowed_prefixes) or errors.append(request.url)
        )
        # Chromium can miss a request sent just after interception is enabled, so enable it before any page.
        context.route("**/unused-path", lambda route: route.abort())
        if api_key:
            assert context.request.post("/v1/session", headers={"authorization": f"Bearer {api_key}"}).ok
        page = context.new_page()
        yield page
        page.unroute_all(behavior="ignoreErrors")
        assert page.evaluate("() => document.documentElement.scrollWidth") <= device["viewport"]["width"]
    assert errors == []


def assert_accessible(page):
    """Fail on any axe-core violation of serious or critical impact."""
    violations = Axe().run(page).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in {"serious", "critical"}]
    assert [
        (node["html"], node["failureSummary"]) for violation in serious for node in violation["nodes"]
    ] == []


def assert_unobscured(locator):
    """The element is wholly in the viewport, and no fixed bar covers it."""
    expect(locator).to_be_in_viewport(ratio=1)
    assert locator.evaluate("""(element) => {
        const { x, width, top, bottom } = element.getBoundingClientRect();
        return [top + 2, bottom - 2].every((y) => element.contains(document.elementFromPoint(x + width / 2, y)));
    }""")


def tab_to(locator):
    """Press Tab until `locator` has focus, which proves that a keyboard reaches it."""
    expect(locator).to_be_visible()
    element = locator.element_handle()
    for _ in range(MAX_TAB_PRESSES):
        if element.evaluate("(element) => element === document.activeElement"):
            return
        locator.page.keyboard.press("Tab")
    raise AssertionError(f"{locator} did not receive focus after {MAX_TAB_PRESSES} Tab presses.")


def activate_by_keyboard(locator):
    tab_to(locator)
    locator.page.keyboard.press("Enter")


def type_by_keyboard(locator, text):
    tab_to(locator)
    locator.page.keyboard.type(text)


class DelayedRequests:
    """Holds the requests whose URL matches `pattern` until `release`."""

    def __init__(self, page, pattern):
        self.routes, self._page, self._is_released = [], page, False
        page.route(
            pattern, lambda route: route.fallback() if self._is_released else self.routes.append(route)
        )

    def wait_for_request(self):
        for _ in range(TIMEOUT_MS // 20):
            if self.routes:
                return
            self._page.wait_for_timeout(20)
        raise AssertionError(f"No matching request within {TIMEOUT_MS} ms.")

    def release(self):
        self._is_released = True
        for route in self.routes:
            route.fallback()


@contextmanager
def fail_requests(page, pattern, status=None):
    """Matching requests get a network error, or a proxy's HTML error page with `status`."""

    def handle(route):
        if status:
            route.fulfill(status=status, content_type="text/html", body="<h1>Error</h1>")
        else:
            route.abort()

    page.route(pattern, handle)
    yield
    page.unroute(pattern, handle)
