"""The service over HTTP. Bodies go through msgspec, which is several times as fast as FastAPI's own models."""

import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from newsjax.common.errors import UserError
from newsjax.common.serving import messages
from newsjax.common.serving.guard import check_caller
from newsjax.common.serving.messages import MOST_BYTES, Answer, Health, Receipt, Refusal
from newsjax.common.serving.metrics import Metrics
from newsjax.common.serving.service import Refused, Service

_SCHEMAS = "#/components/schemas/{name}"
_FLAG = re.compile(r"(?<![\w-])--(?=(at|k|history|context)\b)")  # here these are keys of the body
_TOO_LARGE = f"The body is past the limit of {MOST_BYTES:,} bytes. Send it in parts."


def make_app(service: Service, token: str) -> FastAPI:
    app = FastAPI(title="newsjax", version="1", redoc_url=None)
    metrics, schemas = Metrics(service), dict[str, Any]()

    def content(kind: Any) -> dict[str, Any]:
        (schema,), components = msgspec.json.schema_components([kind], ref_template=_SCHEMAS)
        schemas.update(components)
        return {"content": {"application/json": {"schema": schema}}}

    def route(method: str, act: Callable[..., Awaitable[Any]], takes: Any, gives: Any) -> None:
        path, decoder = f"/{act.__name__}", takes and msgspec.json.Decoder(takes, float_hook=str)

        async def endpoint(request: Request) -> Response:
            start, status = time.perf_counter(), 500
            result: Any = None
            try:
                if method == "POST":
                    check_caller(request.headers, token)
                result = await (act(_decoded(decoder, await _body(request))) if decoder else act())
                status = 200
            except Refused as refusal:
                status, result = refusal.status, Refusal(str(refusal))
            except UserError as error:
                status, result = 422, Refusal(_FLAG.sub("", str(error)))
            finally:
                metrics.count(path, status, time.perf_counter() - start, result)
            return _json(result, status)

        extra = {"requestBody": {"required": True, **content(takes)}} if takes else {}
        responses: dict[int | str, Any] = {200: content(gives), "4XX": {"description": "Why not", **content(Refusal)}}
        app.add_api_route(
            path,
            endpoint,
            methods=[method],
            name=act.__name__,
            description=act.__doc__,
            responses=responses,
            openapi_extra=extra,
        )

    route("GET", service.health, None, Health)
    route("POST", service.rank, messages.Rank, Answer)
    route("POST", service.recommend, messages.Recommend, Answer)
    route("POST", service.related, messages.Related, Answer)
    route("POST", service.events, messages.Table, Receipt)
    route("POST", service.articles, messages.Table, Receipt)
    route("POST", service.reload, None, Health)

    @app.get("/metrics", name="metrics", response_class=Response)
    async def exposition(request: Request) -> Response:
        """In Prometheus' format."""
        try:
            check_caller(request.headers, token)
        except Refused as refusal:
            return _json(Refusal(str(refusal)), refusal.status)
        return Response(metrics.text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.exception_handler(HTTPException)
    async def no_such_route(_: Request, error: HTTPException) -> Response:
        response = _json(Refusal(f"{error.detail}. /docs lists the paths and their methods."), error.status_code)
        response.headers.update(error.headers or {})
        return response

    page = app.openapi()
    page["components"] = {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}}
    page["security"] = [{"token": []}] if token else []
    return app


async def _body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise Refused(413, _TOO_LARGE)
    body = bytearray()
    try:
        async for part in request.stream():
            body += part
            if len(body) > MOST_BYTES:
                raise Refused(413, _TOO_LARGE)
    except ClientDisconnect:
        raise Refused(400, "The body was cut off.") from None
    return bytes(body)


def _decoded(decoder: msgspec.json.Decoder, body: bytes) -> Any:
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise UserError(f"{str(error)[:300]}.") from None
    except (ValueError, RecursionError) as error:
        raise Refused(400, f"The body is not JSON: {error}.") from None


def _json(result: Any, status: int) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(msgspec.json.encode(result), status, headers, "application/json")
