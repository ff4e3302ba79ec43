"""Clients like to fetch tables and site lists. Under test, they may reach only this machine."""

import sys
from contextlib import contextmanager

import pytest

_LOOPBACK = ("127.0.0.1", "::1", "localhost", None)


@contextmanager
def loopback_only():
    """Fails before the look-up or connection, with an exception that no `except Exception` can hide."""
    active = True

    def check(event, arguments):
        if active and event in ("socket.getaddrinfo", "socket.connect"):
            address = arguments if event == "socket.getaddrinfo" else arguments[1]
            if isinstance(address, tuple) and address[0] not in _LOOPBACK:
                pytest.fail(f"a client tried to reach {address[0]}")

    # An audit hook cannot be removed, only made idle.
    sys.addaudithook(check)
    try:
        yield
    finally:
        active = False
