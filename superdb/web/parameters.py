"""What the routes take from a request."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.web.photos import Photo
from superdb.web.services import Services

MAX_UPLOAD_BYTES = 100_000_000
NO_NUL = r"^[^\x00]+$"  # PostgreSQL refuses it


async def _services(request: Request) -> Services:
    return request.app.state.services


App = Annotated[Services, Depends(_services)]


async def _photo(photo_id: str, app: App) -> Photo:
    return app.photos.get(photo_id)


async def _body(request: Request, app: App) -> AsyncIterator[bytes]:
    async with app.uploads:
        chunks, size = [], 0
        async for chunk in request.stream():
            size += len(chunk)
            if size > MAX_UPLOAD_BYTES:
                raise HTTPException(
                    413,
                    f"{request.query_params.get('name', 'The upload')} is over "
                    f"{MAX_UPLOAD_BYTES / 1e6:g} MB. Open it with `superdb serve FOLDER`.",
                )
            chunks.append(chunk)
        body = b"".join(chunks)
        chunks.clear()
        yield body


async def _box(
    box: Annotated[str | None, Query(pattern=r"^([0-9]{1,9},){3}[0-9]{1,9}$")] = None,
) -> Window | None:
    return Window.of_box(tuple(map(int, box.split(",")))) if box else None


def inside(window: Window | None, whole: Window, name: str) -> Window:
    """The whole, if there is no window."""
    if window and (whole.overlap(window) != window or not all(window.shape)):
        box = ",".join(map(str, window.box))
        raise SuperdbError(f"The box {box} is not inside {name}. Give X,Y,WIDTH,HEIGHT.")
    return window or whole


Body = Annotated[bytes, Depends(_body)]
Box = Annotated[Window | None, Depends(_box)]
Name = Annotated[str, Query(max_length=1000, pattern=NO_NUL)]
Number = Annotated[int, Query(ge=0, lt=2**31)]
OpenPhoto = Annotated[Photo, Depends(_photo)]
