"""Puts the routes, the page's files and the guard together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from superdb.collection import Collection
from superdb.core.errors import SuperdbError
from superdb.web import catalogue, collection_routes, photo_routes
from superdb.web.guard import Guard
from superdb.web.workshop import Workshop


def create_app(collection: Collection, token: str) -> Guard:
    workshop = Workshop(collection)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        workshop.parsing.submit(_warm_up, collection)
        yield
        workshop.close()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.state.workshop = workshop
    app.include_router(photo_routes.router, prefix="/api")
    app.include_router(collection_routes.router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    for mistake in (SuperdbError, RequestValidationError, HTTPException):
        app.add_exception_handler(mistake, _answer_mistake)
    return Guard(app, token)


def _warm_up(collection: Collection) -> None:
    """Loads the encoder. Should that fail, the first real parse reports why."""
    for method in catalogue.methods(collection.info())[:1]:
        collection.parse(np.zeros((64, 64, 3), np.uint8), method)


async def _answer_mistake(_: Request, error: Exception) -> JSONResponse:
    status, message = 400, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        message = " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    return JSONResponse({"error": message}, status)
