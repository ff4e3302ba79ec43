"""Real nginx, with the shipped configuration, in front of two real replicas."""

import asyncio
import io
import re
import signal
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urljoin

import httpx
import numpy as np
import pytest
import xarray

from app.settings import Settings
from tests.examples import ROOT
from tests.programs import find_program
from tests.server import free_port, running, running_server, wait_until

pytestmark = pytest.mark.slow

CONFIG = ROOT / "deploy" / "nginx.conf"
SMALL_MAP = "/v1/map?model=toy&nside=32&format=npy&freq="
LARGE_CUBE = "/v1/cube?model=toy&nside=256&freq_start=50MHz&freq_stop=200MHz&freq_count=1024"


@contextmanager
def running_proxy(models, *, prefix="", **settings):
    """Only addresses and folders are changed in the configuration, and the prefix as the manual says."""
    nginx, port = find_program("nginx"), free_port()
    with ExitStack() as stack:
        replicas = [
            stack.enter_context(running_server(models, root_path=prefix, **settings)) for _ in range(2)
        ]
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # Started by root, nginx works as another user.
        folder.chmod(0o755)
        config = CONFIG.read_text()
        for shipped, ours in {
            "/tmp/": f"{folder}/",
            "listen 8080": f"listen 127.0.0.1:{port}",
            "location / ": f"location {prefix}/ ",
            "server replica:8000(.*)": "".join(rf"server 127.0.0.1:{each.port}\1" for each in replicas),
        }.items():
            config, count = re.subn(shipped, ours, config)
            assert count, shipped
        (folder / "nginx.conf").write_text(config)
        proxy = stack.enter_context(running([nginx, "-c", folder / "nginx.conf", "-g", "daemon off;"], port))
        proxy.replicas, proxy.folder = replicas, folder
        yield proxy


@pytest.fixture(scope="module")
def proxy(models_dir):
    with running_proxy(models_dir, cors_origins="https://example.org") as proxy:
        yield proxy


@pytest.fixture
def proxied(proxy):
    with proxy.client() as client:
        yield client


def total(proxy, metric):
    return sum(replica.metric(metric) for replica in proxy.replicas)


def test_replicas_give_the_same_bytes_and_etag(proxy):
    first, second = (httpx.get(f"{each.url}{SMALL_MAP}99MHz", trust_env=False) for each in proxy.replicas)
    assert (first.content, first.headers["etag"]) == (second.content, second.headers["etag"])


def test_a_repeated_request_reaches_no_replica(proxy, proxied):
    first = proxied.get(f"{SMALL_MAP}100MHz")
    asked = total(proxy, 'gsm_requests_total{method="GET",route="/v1/map"')
    second = proxied.get(f"{SMALL_MAP}100MHz")
    assert (first.headers["x-cache"], second.headers["x-cache"]) == ("MISS", "HIT")
    assert (second.content, second.headers["gsm-unit"]) == (first.content, "K_RJ")
    assert total(proxy, 'gsm_requests_total{method="GET",route="/v1/map"') == asked > 0


def test_a_cached_answer_keeps_to_its_origin(proxied):
    url, allowed = f"{SMALL_MAP}101MHz", "access-control-allow-origin"
    assert allowed not in proxied.get(url).headers
    assert (
        proxied.get(url, headers={"Origin": "https://example.org"}).headers[allowed] == "https://example.org"
    )
    assert allowed not in proxied.get(url, headers={"Origin": "https://example.com"}).headers


@pytest.mark.parametrize("path", ["/readyz", "/v1/map?freq=150"])
def test_health_and_errors_are_never_cached(proxied, path):
    assert [proxied.get(path).headers["x-cache"] for _ in range(2)] == ["MISS", "MISS"]


def test_metrics_are_not_published(proxied):
    assert proxied.get("/metrics").status_code == 404


def test_head_and_revalidation_cost_no_computing(proxy, proxied):
    builds, url = total(proxy, "gsm_builds"), f"{LARGE_CUBE}&coord=ecliptic"
    head = proxied.head(url)
    assert int(head.headers["content-length"]) > 3e9
    assert proxied.get(url, headers={"If-None-Match": head.headers["etag"]}).status_code == 304
    assert total(proxy, "gsm_builds") == builds


def test_a_large_answer_goes_at_its_readers_pace_and_never_to_disk(proxy, proxied):
    sent = 'gsm_sent_bytes_total{route="/v1/cube"}'
    before = total(proxy, sent)
    with proxied.stream("GET", LARGE_CUBE) as answer:
        slices = answer.iter_bytes(1 << 20)
        assert next(slices).startswith(b"\x93NUMPY")
        # A proxy that spools would take hundreds of megabytes in this time.
        time.sleep(2)
        assert sum(file.stat().st_size for file in proxy.folder.rglob("*")) < 10e6
    wait_until(lambda: total(proxy, sent) > before)
    assert total(proxy, sent) - before < 50e6


def test_bodies_pass_up_to_the_services_own_limit(proxied):
    limit = Settings.model_fields["max_body_bytes"].default
    body = b'{"model": "uniform", "l": [0], "b": [0], "freq": "150MHz"}'.ljust(limit)
    assert proxied.post("/v1/spectra", content=body).json()["values"] == [[pytest.approx(1)]]
    refused = proxied.post("/v1/spectra", content=body + b" ")
    assert (refused.status_code, refused.headers["content-type"]) == (413, "application/problem+json")
    assert "64 MiB" in refused.json()["detail"]


def test_a_query_may_list_thousands_of_frequencies(proxied):
    listed = ",".join(f"{freq_mhz:.4f}" for freq_mhz in np.linspace(50, 200, 4096))
    assert len(proxied.get(f"/v1/spectrum?model=toy&l=0&b=0&freq={listed}MHz").json()["values"]) == 4096


def test_a_replica_killed_under_load_costs_no_error_status_or_wrong_byte(models_dir, client):
    workers, requests_each = 16, 40

    async def ask(session, worker, victim):
        answers = {}
        for turn in range(requests_each):
            if (worker, turn) == (0, requests_each // 3):
                assert victim.metric('gsm_requests_total{method="POST"') > 0
                # Frozen first, so that it dies with requests in hand.
                victim.process.send_signal(signal.SIGSTOP)
                await asyncio.sleep(0.5)
                victim.process.kill()
            # No two are alike, so the cache cannot hide a failure.
            query = {"model": "toy", "nside": 32, "freq": f"{100 + worker}.{turn:03}MHz"}
            request = (
                session.post("/v1/cube", json=query) if turn % 2 else session.get("/v1/cube", params=query)
            )
            try:
                answers[query["freq"]] = (await request).raise_for_status().content
            except httpx.RemoteProtocolError:
                answers[query["freq"]] = None
        return answers

    async def load(proxy):
        async with httpx.AsyncClient(base_url=proxy.url, trust_env=False, timeout=60) as session:
            return await asyncio.gather(*(ask(session, each, proxy.replicas[0]) for each in range(workers)))

    with running_proxy(models_dir) as proxy:
        answers = {freq: content for batch in asyncio.run(load(proxy)) for freq, content in batch.items()}
        # No proxy can take back an answer that has begun: that one ends short of its Content-Length.
        broken = [freq for freq, content in answers.items() if content is None]
        assert len(broken) <= workers
        with proxy.client() as proxied:
            for freq, content in answers.items():
                url = f"/v1/cube?model=toy&nside=32&freq={freq}"
                assert (content or proxied.get(url).content) == client.get(url).content

            proxy.replicas[1].process.kill()
            refused = proxied.get(f"{SMALL_MAP}102MHz")
        assert (refused.status_code, refused.json()["status"], refused.headers["retry-after"]) == (
            503,
            503,
            "5",
        )


def test_links_work_behind_a_path_prefix(models_dir):
    with running_proxy(models_dir, prefix="/sky") as proxy, proxy.client() as client:
        assert client.get("/v1/models").status_code == 404
        links = [
            urljoin(page, link)
            for page in ("/sky/", "/sky/docs")
            for link in re.findall(r"""(?:href=|src=|url: )["'](?!\w+:|#)([^"']+)""", client.get(page).text)
        ]
        assert {"/sky/docs", "/sky/openapi.json"} <= set(links)
        assert {link: client.get(link).status_code for link in links} == dict.fromkeys(links, 200)

        schema = client.get("/sky/openapi.json").json()
        assert schema["servers"] == [{"url": "/sky"}]
        assert "/v1/map" in schema["paths"]
        assert np.load(io.BytesIO(client.get(f"/sky{SMALL_MAP}100MHz").content)).shape == (12 * 32**2,)

        store = next(
            each["zarr"]
            for each in client.get("/sky/v1/models").json()["models"]
            if each["name"] == "uniform"
        )
        np.testing.assert_array_equal(xarray.open_zarr(proxy.url + store, chunks=None).M, 1)
