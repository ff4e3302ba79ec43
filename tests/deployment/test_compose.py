"""compose.yaml, as Compose itself reads it. No engine is needed."""

import json
import re
import shutil

import pytest

from app.settings import Settings
from tests.examples import ROOT
from tests.programs import find_program, run

pytestmark = pytest.mark.slow


@pytest.fixture
def read_services(tmp_path):
    """From a copy, so that a developer's own `.env` and `gsm.env` play no part."""
    shutil.copy(ROOT / "compose.yaml", tmp_path)

    def read(profile="*", **variables):
        command = (find_program("docker-compose"), "--profile", profile, "config", "--format", "json")
        return json.loads(run(*command, cwd=tmp_path, env={"HOME": tmp_path, **variables}))["services"]

    return read


def test_profiles_add_to_a_single_server(read_services):
    assert set(read_services("none")) == {"gsm"}
    assert set(read_services("import")) == {"gsm", "import-gsm2016"}
    assert set(read_services("replicas")) == {"gsm", "replica", "proxy"}


def test_every_service_is_confined_and_only_the_import_writes_a_volume(read_services):
    for name, service in read_services().items():
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
        assert [volume.get("read_only", False) for volume in service["volumes"]] == [name != "import-gsm2016"]


def test_ports_are_on_loopback_unless_asked(read_services):
    def addresses(services):
        return [
            (port["host_ip"], port["published"])
            for each in services.values()
            for port in each.get("ports", ())
        ]

    assert addresses(read_services()) == [("127.0.0.1", "8000"), ("127.0.0.1", "8080")]
    assert addresses(read_services("none", PUBLISH_ON="0.0.0.0:80")) == [("0.0.0.0", "80")]


def test_settings_reach_the_servers(read_services, tmp_path):
    (tmp_path / "gsm.env").write_text("GSM_WORKERS=4\n")
    services = read_services()
    assert services["gsm"]["environment"] == services["replica"]["environment"] == {"GSM_WORKERS": "4"}


def test_it_agrees_with_the_image_the_proxy_and_the_settings(read_services):
    services, dockerfile = read_services(), (ROOT / "Dockerfile").read_text()
    nginx, port = (ROOT / "deploy" / "nginx.conf").read_text(), services["gsm"]["ports"][0]["target"]
    assert f"GSM_PORT={port} GSM_MODELS={services['gsm']['volumes'][0]['target']}\n" in dockerfile
    assert f"server replica:{port} " in nginx
    assert f"listen {services['proxy']['ports'][0]['target']};" in nginx
    minutes, seconds = re.fullmatch(r"(\d+)m(\d+)s", services["gsm"]["stop_grace_period"]).groups()
    assert 60 * int(minutes) + int(seconds) > Settings.model_fields["shutdown_seconds"].default
