"""The system's Chromium, kept to loopback."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tests.programs import find_program

DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {
    "viewport": {"width": 390, "height": 844},
    "device_scale_factor": 2,
    "is_mobile": True,
    "has_touch": True,
}

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # Aladin draws with WebGL, and test machines have no GPU.
    "--enable-unsafe-swiftshader",
]


@dataclass
class Record:
    """What a page did that it should not have."""

    errors: list[str] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)


@contextmanager
def running_chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_page(browser, device):
    """A page whose requests to other hosts are blocked. One of those, or a console error, fails the block."""
    record = Record()

    def block(route):
        record.outside.append(route.request.url)
        route.abort()

    with browser.new_context(**device, permissions=["clipboard-read", "clipboard-write"]) as context:
        context.route(lambda url: urlsplit(url).hostname not in ("127.0.0.1", None), block)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and record.errors.append(message.text))
        page.on("pageerror", lambda error: record.errors.append(str(error)))
        yield page, record
    assert record == Record()
