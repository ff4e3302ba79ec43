"""The explorer page and its files, which are in app/explorer."""

from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from app.parameters.reading import Parameters
from app.problems import NotFoundError
from app.service import Service
from app.serving.answer import Answer, ready
from app.serving.route import Route

_FOLDER = Path(__file__).parents[1] / "explorer"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


class PageParameters(Parameters):
    # Links to a page pick up tracking parameters. The view itself is in the fragment.
    model_config = ConfigDict(extra="ignore")


class FileParameters(PageParameters):
    file: str


def plan_page(parameters: PageParameters, service: Service) -> Answer:
    return _answer("index.html")


def plan_file(parameters: FileParameters, service: Service) -> Answer:
    return _answer(parameters.file)


def _answer(name: str) -> Answer:
    if (content := _files().get(name)) is None:
        raise NotFoundError(f"file: the explorer has no {name[:80]!r}")
    return Answer(
        media_type=f"{_MEDIA_TYPES[Path(name).suffix]}; charset=utf-8",
        headers={"content-security-policy": _POLICY},
        revision=sha256(content).hexdigest(),
        **ready(content),
    )


@cache
def _files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in _FOLDER.iterdir() if file.suffix in _MEDIA_TYPES}


ROUTES: list[Route[Any]] = [
    Route("/", PageParameters, plan_page),
    Route("/explorer/{file}", FileParameters, plan_file),
]
