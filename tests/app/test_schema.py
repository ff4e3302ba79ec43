import subprocess

import pytest

from tests.server import SCRIPTS, running_server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_every_parameter_is_described(client):
    operations = [
        operation
        for path in client.get("/openapi.json").json()["paths"].values()
        for operation in path.values()
    ]
    parameters = [parameter for operation in operations for parameter in operation.get("parameters", ())]
    assert len(parameters) > 150
    assert [parameter["name"] for parameter in parameters if not parameter["description"]] == []


def test_every_example_works_as_the_docs_page_sends_it(client):
    paths = client.get("/openapi.json").json()["paths"]
    for path, method, operation in [
        (key, *item) for key, methods in paths.items() for item in methods.items()
    ]:
        filled = {"path": {}, "query": {}}
        for parameter in operation.get("parameters", ()):
            if (value := parameter.get("example", parameter["schema"].get("default"))) is not None:
                filled[parameter["in"]][parameter["name"]] = value
        body = (
            operation["requestBody"]["content"]["application/json"]["example"] if method == "post" else None
        )
        answer = client.request(method, path.format(**filled["path"]), params=filled["query"], json=body)
        assert answer.status_code == 200, (method, path, answer.text)


@pytest.mark.slow
def test_schemathesis_finds_no_500_and_nothing_outside_the_schema(models_dir, tmp_path):
    # Low limits keep the valid requests that it stumbles on small.
    limits = {
        "max_answer_bytes": "16MiB",
        "max_cutout_side": 600,
        "max_frequencies": 300,
        "max_directions": 2000,
    }
    with running_server(models_dir, default_model="toy", **limits) as server:
        command = [
            SCRIPTS / "schemathesis",
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            CHECKS,
            "--seed",
            "1",
        ]
        options = [
            "--phases",
            "examples,coverage,fuzzing",
            "--max-examples",
            "40",
            "--request-timeout",
            "120",
        ]
        result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-8000:] + result.stderr
        assert server.metric('gsm_requests_total{method="GET",route="/v1/map",status="200"}') > 0
