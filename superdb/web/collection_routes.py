"""The API for the collection: its classes, images, statistics and audit."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import Response

from superdb.core.errors import SuperdbError
from superdb.outputs.contact_sheet import region_picture
from superdb.web import catalogue, responses
from superdb.web.workshop import MAX_UPLOAD_BYTES, Name, Shared

router = APIRouter()
_THUMBNAIL_SIDE = 320
_REGION_SIDE = 176  # near the size shown, or its outline would fade


@router.get("/collection")
def overview(workshop: Shared) -> dict[str, Any]:
    return catalogue.overview(workshop.collection) | {"max_upload_bytes": MAX_UPLOAD_BYTES}


@router.post("/classes")
async def add_class(workshop: Shared, name: Name) -> dict[str, int]:
    return {"id": await workshop.saving.run(workshop.collection.add_class, name)}


@router.get("/images")
def images(
    workshop: Shared,
    label: Name | None = None,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 48,
) -> list[dict[str, Any]]:
    return catalogue.list_images(workshop.collection, label, offset, limit)


@router.get("/images/thumbnail")
async def thumbnail(
    workshop: Shared,
    image: Name,
    box: Annotated[str | None, Query(pattern=r"^([0-9]{1,9},){3}[0-9]{1,9}$")] = None,
) -> Response:
    def work() -> Response:
        pixels = workshop.collection.image(image).pixels
        if box is None:
            return responses.shrunk_jpeg(pixels, _THUMBNAIL_SIDE)
        x, y, width, height = map(int, box.split(","))
        if not (x < x + width <= pixels.shape[1] and y < y + height <= pixels.shape[0]):
            raise SuperdbError(f"The box {box} is not inside {image}. Give X,Y,WIDTH,HEIGHT.")
        return responses.jpeg(region_picture(pixels, (x, y, width, height), _REGION_SIDE))

    return await workshop.drawing.run(work)


@router.get("/cooccurrence")
def cooccurrence(workshop: Shared, together: catalogue.Together = "image") -> list[dict[str, Any]]:
    return catalogue.cooccurrence(workshop.collection, together)


@router.post("/audit")
async def start_audit(workshop: Shared) -> dict[str, Any]:
    if workshop.audit is None or workshop.audit.done():
        workshop.audit = workshop.auditing.submit(workshop.collection.audit)
    return await audit(workshop)


@router.get("/audit")
async def audit(workshop: Shared) -> dict[str, Any]:
    job = workshop.audit
    if job is None or not job.done():
        return {"running": job is not None, "suspects": None}
    return {"running": False, "suspects": [asdict(suspect) for suspect in job.result()]}
