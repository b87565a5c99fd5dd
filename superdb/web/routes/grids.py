"""For programs: a photo's labels as whole files, or as one grid of a bounded size."""

from typing import Literal

import numpy as np
from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.outputs import labels_png, summary_document
from superdb.outputs.pre_annotations import labelme_document
from superdb.web import grids, pictures
from superdb.web.parameters import App, Body, Name, OpenPhoto
from superdb.web.photos import Photo
from superdb.web.services import Services

router = APIRouter()
LabelFormat = Literal["mask", "labelme"]


def _label_file(app: Services, labels: np.ndarray, format: LabelFormat, file_name: str) -> Response:
    classes = app.collection.classes
    if format == "mask":
        return Response(labels_png(labels, app.collection.colours, classes), media_type="image/png")
    return JSONResponse(labelme_document(labels, classes, file_name))


def _whole(app: Services, photo: Photo) -> Window:
    raster = app.photos.canvas(photo).raster
    if raster.is_large or raster.planes > 1:
        raise SuperdbError("Grids are for one plane that fits in memory. Ask for tiles instead.")
    return raster.whole


def _grid(app: Services, photo: Photo, values: np.ndarray) -> Response:
    packed = grids.pack(values, grids.shape_within(_whole(app, photo).shape))
    return Response(packed, media_type="application/octet-stream")


@router.post("/parse")
async def parse_once(
    app: App,
    body: Body,
    method: str = "exemplar",
    format: Literal["summary", LabelFormat] = "summary",
    name: Name = "photo",
) -> Response:
    def work() -> Response:
        result = app.collection.parse(body, method)
        if format == "summary":
            return JSONResponse(summary_document(result, name))
        return _label_file(app, result.labels, format, name)

    return await app.parsing.run(work)


@router.get("/photos/{photo_id}/picture")
async def picture(app: App, photo: OpenPhoto) -> Response:
    return await app.drawing.run(
        lambda: pictures.thumbnail(app.photos.canvas(photo).raster, grids.GRID_SIDE)
    )


@router.post("/photos/{photo_id}/parse")
async def parse(app: App, photo: OpenPhoto, method: str = "exemplar") -> Response:
    def work() -> Response:
        found = app.photos.canvas(photo).preview.parse(0, _whole(app, photo), method)
        return _grid(app, photo, found.labels)

    return await app.parsing.run(work)


@router.get("/photos/{photo_id}/confidence")
async def confidence(app: App, photo: OpenPhoto, method: str = "exemplar") -> Response:
    def work() -> Response:
        found = app.photos.canvas(photo).preview.parse(0, _whole(app, photo), method)
        return _grid(app, photo, np.rint(found.coarse_confidence * 100))

    return await app.parsing.run(work)


@router.get("/photos/{photo_id}/truth")
def truth(app: App, photo: OpenPhoto) -> Response:
    return _grid(app, photo, app.photos.canvas(photo).labels(0, _whole(app, photo)))


@router.get("/photos/{photo_id}/superpixels")
async def superpixels(app: App, photo: OpenPhoto) -> Response:
    def work() -> Response:
        picture = app.photos.canvas(photo).raster.read(_whole(app, photo))
        return _grid(app, photo, app.collection.superpixels(picture))

    return await app.drawing.run(work)


def _edits(app: Services, photo: Photo, body: bytes) -> tuple:
    whole = _whole(app, photo)
    edits = grids.unpack_edits(body, grids.shape_within(whole.shape))
    for label in np.unique(edits[edits != grids.UNTOUCHED]).tolist():
        if not app.catalogue.has_had_class(label):
            raise SuperdbError(f"No class has the id {label}. Add the class first.")
    return grids.as_patches(edits, whole)


@router.post("/photos/{photo_id}/save")
async def save(app: App, photo: OpenPhoto, body: Body) -> dict[str, str]:
    return {
        "stored": await app.saving.run(lambda: app.photos.save(photo, _edits(app, photo, body)))
    }


@router.post("/photos/{photo_id}/export")
async def export(
    app: App,
    photo: OpenPhoto,
    body: Body,
    format: LabelFormat = "mask",
    labels: Literal["parse", "truth"] = "parse",
    method: str = "exemplar",
) -> Response:
    def work() -> Response:
        canvas, whole = app.photos.canvas(photo), _whole(app, photo)
        if labels == "truth":
            mask = canvas.labels(0, whole)
        else:
            mask = canvas.preview.parse(0, whole, method).labels.copy()
        mask = canvas.painted(mask, 0, whole, _edits(app, photo, body) if body else ())
        return _label_file(app, mask, format, canvas.file_name)

    return await app.parsing.run(work)
