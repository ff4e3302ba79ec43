"""Remakes the manual's pictures from the bundled model: `python -m tests.browser.doc_images`."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.browser.chromium import running_chromium, watched_page
from tests.server import running_server

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def main():
    with tempfile.TemporaryDirectory() as no_models, running_server(no_models) as server:
        with server.client() as client:
            sky = client.get("/v1/map?freq=150MHz&format=png&width=900").raise_for_status()
        (IMAGES / "sky.png").write_bytes(sky.content)
        with (
            running_chromium() as browser,
            watched_page(browser, {"viewport": {"width": 1280, "height": 760}}) as (page, _),
        ):
            page.goto(server.url)
            for part in ("#map", "#point"):
                page.wait_for_selector(f"{part}[aria-busy=false]")
            screenshot = Image.open(io.BytesIO(page.screenshot()))
    screenshot.quantize().save(IMAGES / "explorer.png", optimize=True)


if __name__ == "__main__":
    main()
