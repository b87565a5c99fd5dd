"""One photo: looking at it, painting on it and saving that."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Path, Query
from fastapi import Body as Json
from fastapi.responses import Response
from pydantic import BaseModel, Field

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.vision.painting import Edit, Mark
from superdb.web import pictures
from superdb.web.drafts import Draft
from superdb.web.parameters import (
    App,
    Body,
    Box,
    Name,
    Number,
    OpenPhoto,
    inside,
)
from superdb.web.photos import Photo, stored_photo_id
from superdb.web.services import Services

router = APIRouter(prefix="/photos")
TILE = 512
About = dict[str, Any]
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Points = Annotated[
    tuple[tuple[Coordinate, Coordinate], ...], Field(min_length=1, max_length=50_000)
]
BoxField = tuple[Count, Count, Count, Count]


class _NewEdit(BaseModel):
    id: str = Field(min_length=1, max_length=100)
    plane: Count = 0


class _Drawing(_NewEdit):
    kind: Literal["stroke", "polygon", "fill"]
    label: int = Field(ge=0, le=UNLABELLED)
    points: Points
    size: int = Field(1, ge=1, le=256)
    box: BoxField | None = None


class _Mending(_NewEdit):
    kind: Literal["cut", "join", "add", "delete", "grow", "shrink"]
    points: Points
    label: int = Field(UNLABELLED, ge=0, le=UNLABELLED)
    method: str = "exemplar"
    box: BoxField | None = None


class _Acceptance(_NewEdit):
    kind: Literal["accept"]
    method: str = "exemplar"
    point: tuple[Count, Count] | None = None
    box: BoxField | None = None


async def _tile(
    level: Annotated[int, Path(ge=0, le=24)],
    column: Annotated[int, Path(ge=0, le=2**24)],
    row: Annotated[int, Path(ge=0, le=2**24)],
) -> tuple[Window, int]:
    side = TILE << level
    return Window(row * side, column * side, side, side), 1 << level


Tile = Annotated[tuple[Window, int], Depends(_tile)]


def _clipped(tile: Window, whole: Window) -> Window:
    return inside(whole.overlap(tile), whole, "the photo")


@router.post("")
async def upload(app: App, body: Body, name: Name = "photo") -> About:
    photos = app.photos
    return await app.drawing.run(lambda: photos.describe(photos.hold(Photo.of_bytes(name, body))))


@router.post("/stored")
def open_stored(app: App, image: Name) -> About:
    return app.photos.describe(app.photos.get(stored_photo_id(app.catalogue.image_id(image))))


@router.get("/{photo_id}")
def describe(app: App, photo: OpenPhoto) -> About:
    return app.photos.describe(photo)


@router.get("/{photo_id}/thumbnail")
async def thumbnail(app: App, photo: OpenPhoto) -> Response:
    # Not through `photos`, where a page of thumbnails would push out the photo in hand.
    return await app.drawing.run(
        lambda: pictures.thumbnail(app.collection.canvas(photo.source, photo.file_name).middle)
    )


@router.get("/{photo_id}/tiles/{level}/{column}/{row}")
async def picture_tile(
    app: App,
    photo: OpenPhoto,
    tile: Tile,
    plane: Number = 0,
    bands: Annotated[str | None, Query(pattern=r"^[0-9]{1,4}(,[0-9]{1,4},[0-9]{1,4})?$")] = None,
    low: Annotated[float, Query(ge=-100, le=100)] = 0,
    high: Annotated[float, Query(ge=-100, le=100)] = 1,
) -> Response:
    def work() -> Response:
        raster = app.photos.canvas(photo).plane(plane)
        chosen = tuple(int(band) - 1 for band in bands.split(",")) if bands else None
        return pictures.tile(raster, _clipped(tile[0], raster.whole), tile[1], chosen, low, high)

    return await app.drawing.run(work)


@router.get("/{photo_id}/labels/{level}/{column}/{row}")
def label_tile(
    app: App,
    photo: OpenPhoto,
    tile: Tile,
    plane: Number = 0,
    piece: Number | None = None,
    revision: Number | None = None,
) -> Response:
    canvas = app.photos.canvas(photo)
    window, step = _clipped(tile[0], canvas.raster.whole), tile[1]
    if piece is not None and revision is not None:
        labels = canvas.labels(plane, window, step, revisions={piece: revision})
    else:
        labels = canvas.labels(plane, window, step, app.photos.edits(photo))
    if labels.min() == UNLABELLED:
        return Response(status_code=204)
    return pictures.arrays([labels], {"X-Columns": str(labels.shape[1])})


@router.get("/{photo_id}/guess")
async def guess(
    app: App,
    photo: OpenPhoto,
    box: Box,
    level: Annotated[int, Query(ge=0, le=24)] = 0,
    plane: Number = 0,
    method: str = "exemplar",
) -> Response:
    def work() -> Response:
        canvas = app.photos.canvas(photo)
        window = inside(box, canvas.plane(plane).whole, "the photo")
        found = canvas.preview.in_view(plane, window, 1 << level, app.photos.edits(photo), method)
        if found is None:
            return Response(status_code=204)
        rows, columns = found.labels.shape
        about = {"box": found.window.box, "step": found.step, "note": found.note}
        header = json.dumps(about | {"caution": found.caution, "rows": rows, "columns": columns})
        return pictures.arrays([found.labels, found.confidence], {"X-Guess": header})

    return await app.parsing.run(work)


@router.get("/{photo_id}/explanation")
async def explanation(
    app: App,
    photo: OpenPhoto,
    x: int,
    y: int,
    plane: Number = 0,
    method: str = "exemplar",
    regions: Number = 12,
) -> dict[str, Any]:
    def work() -> dict[str, Any]:
        results = app.photos.canvas(photo).results
        found, note = results.explain(plane, x, y, app.photos.edits(photo), method)
        return found.as_dict(regions) | {"note": note}

    return await app.parsing.run(work)


def _edit_of(app: Services, photo: Photo, new: _Drawing | _Mending | _Acceptance) -> Edit:
    canvas = app.photos.canvas(photo)
    whole = canvas.plane(new.plane).whole
    window = inside(Window.of_box(new.box) if new.box else None, whole, "the photo")
    if not (isinstance(new, _Acceptance) or app.catalogue.has_had_class(new.label)):
        raise SuperdbError(f"No class has the id {new.label}. Add the class first.")
    if not isinstance(new, _Drawing):
        outcome = canvas.results.outcome(new.plane, window, app.photos.edits(photo), new.method)
        if isinstance(new, _Acceptance):
            return canvas.results.accept(new.id, outcome, new.point)
        mark = Mark(new.id, new.plane, new.label, new.points, None if new.kind == "add" else 1)
        return canvas.results.mend(new.kind, mark, outcome)
    size = None if new.kind == "polygon" else new.size
    mark = Mark(new.id, new.plane, new.label, new.points, size)
    return canvas.fill(mark, window) if new.kind == "fill" else mark


@router.post("/{photo_id}/edits")
def add_edit(
    app: App,
    photo: OpenPhoto,
    new: Annotated[_Drawing | _Mending | _Acceptance, Json(discriminator="kind")],
) -> About:
    if all(each.id != new.id for each in app.photos.edits(photo)):  # or its reply was lost
        edit = _edit_of(app, photo, new)
        app.photos.edit(photo, lambda draft: draft.adding(edit))
    return app.photos.describe(photo)


@router.post("/{photo_id}/undo")
def undo(app: App, photo: OpenPhoto) -> About:
    app.photos.edit(photo, Draft.undoing)
    return app.photos.describe(photo)


@router.post("/{photo_id}/redo")
def redo(app: App, photo: OpenPhoto) -> About:
    app.photos.edit(photo, Draft.redoing)
    return app.photos.describe(photo)


@router.post("/{photo_id}/discard")
def discard(app: App, photo: OpenPhoto) -> About:
    app.photos.edit(photo, lambda draft: draft.undoing(len(draft.edits)))
    return app.photos.describe(photo)


@router.post("/{photo_id}/commit")
async def commit(app: App, photo: OpenPhoto) -> About:
    def work() -> About:
        if edits := app.photos.edits(photo):  # there are none if another tab has saved them
            app.photos.save(photo, edits)
        return app.photos.describe(photo)

    return await app.saving.run(work)


@router.post("/{photo_id}/renew")
def treat_as_new(app: App, photo: OpenPhoto) -> About:
    """After its stored image was removed. The file of that one is then all that is left of it."""
    if isinstance(photo.source, int):
        photo = app.photos.keep(photo, app.photos.canvas(photo).file())
        app.queue.add(photo)
    app.photos.change(photo, image_ids=frozenset())
    return app.photos.describe(photo)
