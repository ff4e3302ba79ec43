"""A lean HTTP client, a stopwatch, and Markdown rows."""

import http.client
import statistics
import time
from pathlib import Path

_SECONDS_PER_MEASUREMENT = 1.0
# Reused, so that every answer arrives whole in memory but the client's page faults are not what is timed.
_BUFFER = memoryview(bytearray(b"\1") * (256 << 20))


class Connection:
    def __init__(self, port):
        self._http = http.client.HTTPConnection("127.0.0.1", port, timeout=600)

    def fetch(self, path, body=None, *, expect=200, headers=None):
        """The answer's size in bytes."""
        self._http.request("GET" if body is None else "POST", path, body, headers or {})
        response = self._http.getresponse()
        assert response.status == expect, (path[:200], response.status, response.read(500))
        size = 0
        while not response.isclosed():
            size += response.readinto(_BUFFER)
        return size

    def close(self):
        self._http.close()


def seconds_of(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def median_seconds(work, draw=tuple):
    """Of at least three runs, each on fresh arguments from `draw`, which is not timed."""
    times = []
    while len(times) < 3 or sum(times) < _SECONDS_PER_MEASUREMENT:
        times.append(seconds_of(work, *draw()))
    return statistics.median(times)


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def milliseconds(seconds):
    return f"{seconds * 1e3:.3g}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"


def times(ratio):
    return f"{ratio:.1f}x" if ratio < 20 else f"{ratio:,.0f}x"


def table(*headings):
    print()
    row(*headings)
    print("|---" * len(headings) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
