"""A route, declared once for GET, HEAD, POST and the OpenAPI schema."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from fastapi import Request, Response
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from app.parameters.reading import Parameters, read_json, read_query
from app.problems import StalledError, check_limit
from app.service import Service
from app.serving.answer import Answer
from app.serving.response import AnswerResponse
from app.settings import Settings

P = TypeVar("P", bound=Parameters)

# Parsed, a body of short numbers takes this many times its size.
_PARSED_BODY_FACTOR = 16


@dataclass(frozen=True)
class Upload:
    """A POST body other than JSON. `read` turns it into parameters; the rest go in the query."""

    media_types: tuple[str, ...]
    read: Callable[[bytes, Settings], Mapping[str, Any]]


@dataclass(frozen=True)
class Route(Generic[P]):
    """The planner's docstring documents the route. Fields named in the path are taken from it."""

    path: str
    parameters: type[P]
    plan: Callable[[P, Service], Answer]
    methods: tuple[Literal["GET", "POST"], ...] = ("GET",)
    json_answer: type[BaseModel] | None = None
    # For a route without a `format` parameter.
    media_types: tuple[str, ...] = ("application/json",)
    upload: Upload | None = None
    screen_json: Callable[[bytes, Settings], None] | None = None
    # Planning is on the event loop, unless it has a body to parse or can take more than milliseconds.
    slow_to_plan: bool = False

    async def respond(self, request: Request, service: Service) -> Response:
        given = read_query(request.scope["query_string"], request.path_params, self.parameters)
        if request.method == "POST":
            async with AsyncExitStack() as stack:
                body = await _read_body(request, service, stack)
                answer = await service.capacity.run(self._plan_from_body, given, body, service)
        elif self.slow_to_plan:
            answer = await service.capacity.run(self.plan, self.parameters.read(given), service)
        else:
            answer = self.plan(self.parameters.read(given), service)
        return AnswerResponse(answer, request, service)

    def _plan_from_body(self, given: dict[str, Any], body: bytes, service: Service) -> Answer:
        # The content decides, because curl labels every body a form unless told otherwise.
        if self.upload and not body[:4096].removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{") and body:
            sent = self.upload.read(body, service.settings)
        else:
            if self.screen_json:
                self.screen_json(body, service.settings)
            sent = read_json(body)
        return self.plan(self.parameters.read(given, sent), service)


async def _read_body(request: Request, service: Service, stack: AsyncExitStack) -> bytes:
    """The body, with memory reserved for it and its parsed form until the stack closes."""
    settings, capacity = service.settings, service.capacity

    def check_size(size: int) -> None:
        check_limit("request body, in bytes", size, settings.max_body_bytes, "send it in parts")

    check_size(int(request.headers.get("content-length", 0)))
    chunks, size = [], 0
    try:
        async with asyncio.timeout(settings.stall_seconds) as patience:
            async for chunk in request.stream():
                check_size(size := size + len(chunk))
                # Reserved as it arrives, so that a stalled sender holds only what it has sent.
                await stack.enter_async_context(capacity.reserved(len(chunk)))
                chunks.append(chunk)
                patience.reschedule(asyncio.get_running_loop().time() + settings.stall_seconds)
    except (TimeoutError, ClientDisconnect):
        raise StalledError("the request's body stopped arriving before its end") from None
    capacity.check_fits((), size * (_PARSED_BODY_FACTOR + 1))
    await stack.enter_async_context(capacity.reserved(size * _PARSED_BODY_FACTOR))
    return b"".join(chunks)
