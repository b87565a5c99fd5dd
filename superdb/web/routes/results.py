"""What a photo's labels come to: areas, objects and files to take away."""

import io
import json
import zipfile
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import quote

import numpy as np
from fastapi import APIRouter, Depends, Query
from fastapi.responses import Response

from superdb.web import pictures
from superdb.web.parameters import App, Box, Name, Number, OpenPhoto, inside

if TYPE_CHECKING:
    from superdb.page.results import Outcome

router = APIRouter(prefix="/photos/{photo_id}")
_LISTED_OBJECTS = 100


async def _labels_on_show(
    app: App,
    photo: OpenPhoto,
    box: Box,
    plane: Number = 0,
    labels: Literal["parse", "truth"] = "parse",
    method: str = "exemplar",
    piece: Number | None = None,
    revision: Number | None = None,
) -> Callable[[], Outcome]:
    def work() -> Outcome:
        canvas = app.photos.canvas(photo)
        window = inside(box, canvas.plane(plane).whole, "the photo")
        if piece is not None and revision is not None:
            return canvas.results.outcome(plane, window, (), None, {piece: revision})
        edits = app.photos.edits(photo)
        return canvas.results.outcome(plane, window, edits, method if labels == "parse" else None)

    return work


LabelsOnShow = Annotated[Any, Depends(_labels_on_show)]


@router.get("/measurements")
async def measurements(app: App, photo: OpenPhoto, shown: LabelsOnShow) -> dict[str, Any]:
    def work() -> dict[str, Any]:
        outcome = shown()
        found = app.photos.canvas(photo).results.measure(outcome)
        area, columns = found.pixel_size.area_column, found.object_columns
        largest = np.argsort(-columns[area].astype(float), kind="stable")[:_LISTED_OBJECTS]
        boxes = np.transpose([columns[f"box_{each}_px"] for each in ("x", "y", "width", "height")])
        corner = outcome.area.left, outcome.area.top, 0, 0
        return {
            "unit": "px" if area == "area_px" else f"{found.pixel_size.unit}²",
            "is_partial": outcome.area != app.photos.canvas(photo).raster.whole,
            "count": found.count,
            "areas": [
                {"area": row[area], **{key: row[key] for key in ("class", "share", "count")}}
                for row in found.areas
            ],
            "objects": [
                {
                    "object": int(columns["object"][at]),
                    "class": columns["class"][at],
                    "area": float(columns[area][at]),
                    "box": (boxes[at] + corner).tolist(),
                }
                for at in largest
            ],
        }

    return await app.measuring.run(work)


@router.get("/outlines")
async def outlines(
    app: App, shown: LabelsOnShow, level: Annotated[int, Query(ge=0, le=24)] = 0
) -> Response:
    def work() -> Response:
        outcome = shown()
        ends = outcome.outlines(1 << level)
        about = {"box": outcome.area.box, "step": 1 << level, "columns": ends.shape[1]}
        return pictures.arrays([ends], {"X-Outlines": json.dumps(about)})

    return await app.measuring.run(work)


@router.get("/download")
async def download(
    app: App, photo: OpenPhoto, shown: LabelsOnShow, format: Name = "mask"
) -> Response:
    def work() -> Response:
        name, files = app.photos.canvas(photo).results.download(shown(), format)
        with zipfile.ZipFile(
            archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as folder:
            for path, data in files.items():
                folder.writestr(path, data)
        saved_as = f"attachment; filename*=UTF-8''{quote(f'{name}.{format}.zip', safe='')}"
        return Response(
            archive.getvalue(), 200, {"Content-Disposition": saved_as}, "application/zip"
        )

    return await app.measuring.run(work)
