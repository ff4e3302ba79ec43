"""How the explorer is served. tests/browser drives it."""

import re
from pathlib import Path

import app

FOLDER = Path(app.__file__).parent / "explorer"


def test_the_page_names_every_file_and_allows_no_other_source(client):
    page = client.get("/?utm_source=mail")
    policy = dict(rule.split(" ", 1) for rule in page.headers["content-security-policy"].split("; "))
    assert policy["default-src"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    named = set(re.findall(r'"explorer/([^"]+)"', page.text))
    assert named == {file.name for file in FOLDER.iterdir()} - {"index.html"}
    for name in named:
        assert client.get(f"/explorer/{name}").content == (FOLDER / name).read_bytes()


def test_nothing_else_is_served_from_there(client):
    for name in ("missing.js", "..%2Fmain.py", "%2E%2E"):
        assert client.get(f"/explorer/{name}").status_code == 404
