"""The photos that wait to be labelled."""

from typing import Any

from fastapi import APIRouter

from superdb.web.parameters import App, Body, Name
from superdb.web.photos import Photo

router = APIRouter(prefix="/queue")


@router.get("")
def listing(app: App) -> dict[str, Any]:
    return app.queue.listing()


@router.post("")
async def add(app: App, body: Body, name: Name = "photo") -> dict[str, str]:
    photo = await app.drawing.run(lambda: app.photos.keep(Photo.of_bytes(name, body), body))
    app.queue.add(photo)
    return {"id": photo.id}


@router.delete("")
def clear_done(app: App) -> dict[str, Any]:
    for each in app.queue.listing()["photos"]:
        if each["is_done"] and not each["unsaved"]:
            app.queue.remove(each["id"])
    return app.queue.listing()


@router.post("/{photo_id}/visit")
def visit(app: App, photo_id: str) -> dict[str, str]:
    app.queue.visit(photo_id)
    return {"id": photo_id}


@router.delete("/{photo_id}")
def remove(app: App, photo_id: str) -> dict[str, str]:
    app.queue.remove(photo_id)
    return {"id": photo_id}
