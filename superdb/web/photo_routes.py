"""The API for one photo: parsing, questioning, correcting and exporting it."""

from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, Query
from fastapi.responses import JSONResponse, Response

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.outputs import summary_document
from superdb.web import grids, responses
from superdb.web.photos import Photo
from superdb.web.workshop import Body, Name, Shared

router = APIRouter()


async def _photo(photo_id: str, workshop: Shared) -> Photo:
    return workshop.photos.get(photo_id)


Held = Annotated[Photo, Depends(_photo)]


@router.post("/parse")
async def parse_once(
    workshop: Shared,
    body: Body,
    method: str = "exemplar",
    format: Literal["summary", responses.LabelFormat] = "summary",
    name: Name = "photo",
) -> Response:
    def work() -> Response:
        result = workshop.collection.parse(body, method)
        if format == "summary":
            return JSONResponse(summary_document(result, name))
        return responses.label_file(workshop.collection, result.labels, format, name)

    return await workshop.parsing.run(work)


@router.post("/photos")
async def upload(workshop: Shared, body: Body, name: Name = "photo") -> dict[str, Any]:
    return await workshop.drawing.run(workshop.photos.upload, name, body)


@router.post("/photos/stored")
async def open_stored(workshop: Shared, image: Name) -> dict[str, Any]:
    return await workshop.drawing.run(workshop.photos.open_stored, image)


@router.get("/photos/{photo_id}/picture")
async def picture(workshop: Shared, photo: Held) -> Response:
    return await workshop.drawing.run(
        lambda: responses.shrunk_jpeg(workshop.photos.pixels(photo), grids.GRID_SIDE)
    )


@router.post("/photos/{photo_id}/parse")
async def parse(workshop: Shared, photo: Held, method: str = "exemplar") -> Response:
    return await workshop.parsing.run(
        lambda: responses.grid(workshop.photos.parse(photo, method).labels, photo.grid)
    )


@router.get("/photos/{photo_id}/confidence")
async def confidence(workshop: Shared, photo: Held, method: str = "exemplar") -> Response:
    labelling = await workshop.parsing.run(workshop.photos.last_parse, photo, method)
    return responses.grid(np.rint(labelling.coarse_confidence * 100), photo.grid)


@router.get("/photos/{photo_id}/truth")
async def truth(workshop: Shared, photo: Held) -> Response:
    return responses.grid(await workshop.drawing.run(workshop.photos.truth, photo), photo.grid)


@router.get("/photos/{photo_id}/superpixels")
async def superpixels(workshop: Shared, photo: Held) -> Response:
    numbers = await workshop.drawing.run(
        lambda: workshop.collection.superpixels(workshop.photos.pixels(photo))
    )
    return responses.grid(numbers, photo.grid)


@router.get("/photos/{photo_id}/explanation")
async def explanation(
    workshop: Shared,
    photo: Held,
    x: int,
    y: int,
    method: str = "exemplar",
    regions: Annotated[int, Query(ge=0)] = 12,
) -> dict[str, Any]:
    found = await workshop.parsing.run(
        lambda: workshop.collection.explain(workshop.photos.pixels(photo), x, y, method)
    )
    return found.as_dict(regions)


@router.post("/photos/{photo_id}/save")
async def save(workshop: Shared, photo: Held, body: Body) -> dict[str, str]:
    edits = grids.unpack_edits(body, photo.grid)
    return {"stored": await workshop.saving.run(workshop.photos.save, photo, edits)}


@router.post("/photos/{photo_id}/export")
async def export(
    workshop: Shared,
    photo: Held,
    body: Body,
    format: responses.LabelFormat = "mask",
    labels: Literal["parse", "truth"] = "parse",
    method: str = "exemplar",
) -> Response:
    def work() -> Response:
        photos = workshop.photos
        mask = photos.truth(photo) if labels == "truth" else photos.last_parse(photo, method).labels
        if body:
            edits = grids.unpack_edits(body, photo.grid)
            known = [grids.UNTOUCHED, UNLABELLED, *workshop.collection.classes]
            if len(unknown := np.setdiff1d(edits, known)):
                raise SuperdbError(f"No class has the id {unknown[0]}. Add the class first.")
            mask = grids.apply_edits(mask, edits)
        return responses.label_file(workshop.collection, mask, format, photo.file_name)

    return await workshop.parsing.run(work)
