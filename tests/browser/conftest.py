import threading
from contextlib import ExitStack
from http.server import ThreadingHTTPServer

import pytest

from tests.browser.chromium import running_chromium


# Playwright keeps an event loop running while it lives, which must not outlast these tests.
@pytest.fixture(scope="module")
def browser():
    with running_chromium() as running:
        yield running


@pytest.fixture
def serve():
    """Serves a request handler on loopback until the test ends, and returns its origin."""
    with ExitStack() as stack:

        def start(handler):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start
