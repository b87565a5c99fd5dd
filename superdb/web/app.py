"""Puts the routes, the page's files and the guard together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from PIL import Image
from starlette.exceptions import HTTPException

from superdb.collection import Collection
from superdb.core.errors import ConflictError, SuperdbError
from superdb.formats.images.encoding import encode_image
from superdb.web.guard import Guard
from superdb.web.routes import ROUTERS
from superdb.web.services import Services
from superdb.web.wording import for_the_page


def create_app(collection: Collection, token: str, files: Sequence[Path]) -> Guard:
    services = Services(collection, files)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        services.parsing.submit(_warm_up, collection)
        yield
        services.close()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.state.services = services
    for router in ROUTERS:
        app.include_router(router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    for mistake in (SuperdbError, RequestValidationError, HTTPException):
        app.add_exception_handler(mistake, _answer_mistake)
    return Guard(app, token)


def _warm_up(collection: Collection) -> None:
    """Loads the encoder. Should that fail, the first real parse reports why."""
    for method in collection.catalogue().overview()["methods"][:1]:
        canvas = collection.canvas(encode_image(Image.new("RGB", (64, 64)), "PNG"), "blank.png")
        canvas.preview.parse(0, canvas.raster.whole, method)


async def _answer_mistake(_: Request, error: Exception) -> JSONResponse:
    status, message = 400, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        message = " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    elif isinstance(error, ConflictError):
        status = 409
    return JSONResponse({"error": for_the_page(message)}, status)
