"""Changing the classes. Ids name them, since a name may change under an open page."""

from typing import Any

from fastapi import APIRouter, HTTPException

from superdb.web.parameters import App, Name
from superdb.web.services import Services
from superdb.web.wording import for_the_page

router = APIRouter(prefix="/classes")


def _name_of(app: Services, class_id: int) -> str:
    if name := app.collection.classes.get(class_id):
        return name
    raise HTTPException(410, "That class has been merged or deleted.")


async def _changing(app: Services, work: Any) -> dict[str, str | None]:
    message = await app.saving.run(work)
    return {"message": message and for_the_page(message)}


@router.post("")
async def add(app: App, name: Name) -> dict[str, int]:
    return {"id": await app.saving.run(app.collection.add_class, name)}


@router.post("/restore")
async def restore(app: App, name: Name) -> dict[str, str | None]:
    return await _changing(app, lambda: app.collection.restore_class(name))


@router.post("/{class_id}/rename")
async def rename(app: App, class_id: int, name: Name) -> dict[str, str | None]:
    return await _changing(app, lambda: app.collection.rename_class(_name_of(app, class_id), name))


@router.post("/{class_id}/colour")
async def recolour(app: App, class_id: int, colour: Name) -> dict[str, str | None]:
    change = app.collection.recolour_class
    return await _changing(app, lambda: change(_name_of(app, class_id), colour))


@router.post("/{class_id}/merge")
async def merge(app: App, class_id: int, into: int) -> dict[str, str | None]:
    change = app.collection.merge_classes
    return await _changing(app, lambda: change(_name_of(app, class_id), _name_of(app, into)))


@router.post("/{class_id}/delete")
async def delete(app: App, class_id: int) -> dict[str, str | None]:
    return await _changing(app, lambda: app.collection.delete_class(_name_of(app, class_id)))
