"""Many clients at once, some stalling and some hanging up."""

import asyncio
import hashlib
import itertools
import random
import time
from collections import Counter

import aiohttp
import pytest

from tests.oracles import content
from tests.server import running_server, wait_until

MEMORY_BYTES = 512 << 20
STALL_SECONDS = 3
BAND = "freq_start=50MHz&freq_stop=200MHz&freq_count"
LONG = f"/v1/cube?{BAND}=200"
CATALOGUE = "ra,dec\n" + "".join(f"{index % 360},{index % 89}\n" for index in range(5000))
# More products than the budget holds, so that they are evicted and built again throughout.
REQUESTS = [
    *(
        (f"/v1/map?freq=150MHz&nside={nside}&coord={coord}&ordering={ordering}", None)
        for nside, coord, ordering in itertools.product((16, 64, 256, 512), "GCE", ("ring", "nested"))
    ),
    *((f"/v1/spectrum?l={lon}&b=5&{BAND}=256&fwhm={5 + lon % 2}", None) for lon in range(30)),
    *((f"/v1/cube?{BAND}=32&format={format}", None) for format in ("npy", "fits", "skyh5")),
    *((f"/v1/cutout?ra={ra}&dec=0&freq=1GHz&width=200", None) for ra in range(4)),
    *((f"/v1/{picture}&format=png&width=500", None) for picture in ("map?freq=1GHz", "spectrum?l=0&b=0")),
    (f"/v1/drift?site_lat=-30&diameter=14&{BAND}=8", None),
    ("/v1/observer?site_lat=-30&site_lon=0&time=2030-01-01&freq=1GHz", None),
    (f"/v1/alm?{BAND}=4&lmax=64", None),
    (f"/v1/spectra?{BAND}=8&format=csv", CATALOGUE),
]


async def crowd(url, digests, *, clients, seconds):
    outcomes, deadline = Counter(), time.monotonic() + seconds

    async def visit(session, rng, habit):
        path, body = rng.choice(REQUESTS) if habit == "reads" else (LONG, None)
        async with session.request("POST" if body else "GET", url + path, data=body) as answer:
            if answer.status != 200:
                assert (answer.status, "retry-after" in answer.headers) == (503, True), path
                await asyncio.sleep(1)
                return "refused"
            if habit == "reads":
                assert hashlib.sha256(await answer.read()).digest() == digests[path], path
            else:
                await answer.content.readexactly(rng.randrange(1, 3 << 20))
                await asyncio.sleep(2 * STALL_SECONDS if habit == "stalls" else 0)
                answer.close()
            return habit

    async def client(number):
        rng, habit = random.Random(number), {0: "stalls", 1: "hangs up"}.get(number % 8, "reads")
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
            while time.monotonic() < deadline:
                outcomes[await visit(session, rng, habit)] += 1
                await asyncio.sleep(rng.random())

    await asyncio.gather(*map(client, range(clients)))
    return outcomes


@pytest.mark.parametrize(
    ("clients", "seconds"),
    [pytest.param(40, 15, marks=pytest.mark.slow), pytest.param(200, 300, marks=pytest.mark.soak)],
)
def test_a_mixed_crowd_gets_right_bytes_and_leaves_nothing_behind(models_dir, clients, seconds):
    with running_server(models_dir, memory=MEMORY_BYTES, stall_seconds=STALL_SECONDS) as server:
        with server.client() as client:
            answers = (
                (path, client.request("POST" if body else "GET", path, content=body))
                for path, body in REQUESTS
            )
            digests = {path: hashlib.sha256(content(answer)).digest() for path, answer in answers}
        descriptors, outcomes, uncached_megabytes = server.descriptors(), Counter(), []
        for _ in range(3):
            outcomes += asyncio.run(crowd(server.url, digests, clients=clients, seconds=seconds / 3))
            wait_until(lambda: server.is_idle() and server.descriptors() <= descriptors, interval=0.2)
            uncached_megabytes.append(
                round((server.resident_bytes() - server.metric("gsm_cached_bytes")) / 1e6)
            )
        print(f"{dict(outcomes)}; MB besides the cache after each third: {uncached_megabytes}")
        assert "exception" not in server.log.read_text()
    assert min(outcomes["stalls"], outcomes["hangs up"]) > 0
    assert outcomes["reads"] > 2 * outcomes["refused"]
    assert uncached_megabytes[-1] - uncached_megabytes[0] < 50
