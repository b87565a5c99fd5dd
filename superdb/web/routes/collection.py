"""The collection as a whole, and its stored images."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi import Body as Json
from fastapi.responses import Response
from pydantic import Field

from superdb.formats import WRITTEN_FORMATS
from superdb.web import parameters, pictures
from superdb.web.parameters import NO_NUL, App, Box, Name, Number, inside
from superdb.web.photos import stored_photo_id
from superdb.web.wording import for_the_page

router = APIRouter()
Names = Annotated[list[Annotated[str, Field(pattern=NO_NUL)]], Json(min_length=1)]


@router.get("/status")
def status(app: App) -> dict[str, str]:
    """Each stamp changes whenever what it is named after does."""
    return {
        "database": app.database,
        "collection": app.collection_stamp(),
        "drafts": app.drafts.stamp,
        "queue": app.queue.stamp,
        "audit": app.audit.stamp,
        "job": app.jobs.stamp,
    }


@router.get("/collection")
def overview(app: App) -> dict[str, Any]:
    return app.catalogue.overview() | {
        "formats": ["mask", *WRITTEN_FORMATS, "measurements"],
        "max_upload_bytes": parameters.MAX_UPLOAD_BYTES,
    }


@router.get("/images")
def images(
    app: App,
    label: Name | None = None,
    class_id: Number | None = None,
    split: Name | None = None,
    find: Name | None = None,
    offset: Number = 0,
    limit: Annotated[int, Query(ge=1, lt=2**31)] = 48,
) -> list[dict[str, Any]]:
    if label is not None:
        class_id = {name: id for id, name in app.collection.classes.items()}.get(label, -1)
    found = app.catalogue.images(class_id, split, find or "", offset, limit)
    return [each | {"photo": stored_photo_id(each["id"])} for each in found]


@router.get("/images/thumbnail")
async def thumbnail(app: App, image: Name, box: Box) -> Response:
    def work() -> Response:
        raster = app.collection.image(image).raster
        if box is None:
            return pictures.thumbnail(raster)
        return pictures.region(raster, inside(box, raster.whole, image))

    return await app.drawing.run(work)


@router.get("/images/history")
def history(app: App, image: Name) -> list[dict[str, Any]]:
    return [asdict(revision) for revision in app.collection.history(image)]


@router.post("/images/revert")
async def revert(app: App, image: Name, to: Number, base: Number | None = None) -> dict[str, str]:
    message = await app.saving.run(lambda: app.collection.revert(image, to, base=base))
    return {"message": for_the_page(message)}


@router.post("/images/split")
async def set_split(app: App, images: Names, split: Name) -> dict[str, str]:
    await app.saving.run(app.collection.set_split, images, split)
    return {"split": split}


@router.post("/images/remove")
async def remove(app: App, images: Names, dry_run: bool = False) -> dict[str, list[str]]:
    removals = await app.saving.run(lambda: app.collection.remove(*images, dry_run=dry_run))
    return {"removals": [str(each) for each in removals]}


@router.get("/cooccurrence")
def cooccurrence(
    app: App, together: Literal["image", "touching"] = "image"
) -> list[dict[str, Any]]:
    return app.catalogue.cooccurrence(together)
