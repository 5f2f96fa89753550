"""The desk as one ASGI application."""

import time
from typing import Annotated

from fastapi import Body, FastAPI, HTTPException, Request, Response
from sqlalchemy import select

from tcstream.store import answers, ids
from tcstream.store.schema import messages
from tcstream.web.accounts import identify
from tcstream.web.services import Services


def create_app(services: Services) -> FastAPI:
    app = FastAPI(openapi_url=None)

    def author(request: Request) -> str:
        caller = identify(services.store, request.headers.get("authorization", "").partition(" ")[2], "")
        if not caller:
            raise HTTPException(401)
        return caller.name

    @app.get("/healthz")
    def healthz() -> Response:
        return Response("ok\n")

    @app.get("/readyz")
    def readyz() -> Response:
        cause = services.not_ready()
        return Response(cause or "ok\n", 503 if cause else 200)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(services.metrics(), media_type="text/plain; version=0.0.4")

    @app.get("/api/messages")
    def listed(request: Request, state: str) -> dict[str, object]:
        author(request)
        with services.store.reading() as connection:
            rows = connection.execute(select(messages).where(messages.c.state == state).limit(50))
            return {"items": [{"id": ids.public_id(row.id, row.received_at)} for row in rows], "next": None}

    @app.post("/api/messages/{id}/label")
    def label(request: Request, id: str, team: Annotated[str, Body(embed=True)]) -> dict[str, str]:
        name, found = author(request), services.roster.find(team)
        with services.store.writing() as connection:
            number = ids.find(connection, id)
            if not number or not found:
                raise HTTPException(404)
            outcome = answers.answer(connection, number, found.id, name, time.time())
        services.changed()
        return {"outcome": outcome}

    return app
