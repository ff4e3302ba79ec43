"""From a query string or a JSON body to validated parameters, with errors that say what would work."""

import difflib
import reprlib
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self, get_origin
from urllib.parse import parse_qsl

import orjson
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from model_store.errors import QueryError

_MOST_FAULTS_SHOWN = 5


class Parameters(BaseModel):
    """A field typed as a list may be repeated in a query."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    body_only: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def read(cls, query: Mapping[str, Any], body: Mapping[str, Any] | None = None) -> Self:
        if body and (twice := sorted(query.keys() & body.keys())):
            raise QueryError(f"{twice[0]}: given in both the query and the body; give it once")
        try:
            return cls.model_validate({**query, **body} if body else query)
        except ValidationError as error:
            faults = error.errors(include_url=False)[:_MOST_FAULTS_SHOWN]
            raise QueryError("; ".join(cls._explain(fault) for fault in faults)) from None

    def refuse(self, *names: str, because: str) -> None:
        """Nothing is silently ignored, so a parameter that would have no effect is an error."""
        for name in names:
            if name in self.model_fields_set:
                raise QueryError(f"{name}: {because}")

    @classmethod
    def _explain(cls, fault: ErrorDetails) -> str:
        name = str(fault["loc"][0])[:40] if fault["loc"] else "request"
        match fault["type"]:
            case "extra_forbidden":
                close = difflib.get_close_matches(name.lower(), cls.model_fields, n=1)
                hint = f"did you mean {close[0]}? It" if close else "it"
                return f"{name}: this route has no such parameter; {hint} takes {', '.join(cls.model_fields)}"
            case "missing":
                return f"{name}: required ({cls.model_fields[name].description})"
            case "value_error":
                return f"{name}: {fault['ctx']['error']}"
        return f"{name}: {fault['msg'].replace('Input should', 'should')}, not {reprlib.repr(fault['input'])}"


def read_query(query: bytes, from_path: Mapping[str, str], parameters: type[Parameters]) -> dict[str, Any]:
    given: dict[str, Any] = dict(from_path)
    repeatable = _repeatable(parameters)
    for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name in repeatable:
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            both = f"{reprlib.repr(given[name])} and {reprlib.repr(value)}"
            raise QueryError(f"{name[:40]}: given twice, as {both}; give it once")
    return given


def read_json(body: bytes) -> dict[str, Any]:
    try:
        sent = orjson.loads(body.removeprefix(b"\xef\xbb\xbf") or b"{}")
    except orjson.JSONDecodeError as error:
        raise QueryError(f"body: it is not JSON ({error})") from None
    if not isinstance(sent, dict):
        raise QueryError('body: it should be a JSON object of parameters, such as {"freq": "150MHz"}')
    return {name: value for name, value in sent.items() if value is not None}


@cache
def _repeatable(parameters: type[Parameters]) -> set[str]:
    return {name for name, field in parameters.model_fields.items() if get_origin(field.annotation) is list}
