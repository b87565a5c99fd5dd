"""For programs: an image in, and its labels out as one file."""

from typing import Literal

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response

from superdb.core.errors import SuperdbError
from superdb.formats import read_back
from superdb.outputs.label_files import labels_png
from superdb.outputs.pre_annotations import labelme_document
from superdb.web.parameters import App, Body, Name

router = APIRouter()


@router.post("/parse")
async def parse(
    app: App,
    body: Body,
    method: str = "exemplar",
    format: Literal["summary", "mask", "labelme"] = "summary",
    name: Name = "photo",
) -> Response:
    def work() -> Response:
        result = app.collection.parse(body, method)
        if format == "summary":
            return JSONResponse(result.summary(name))
        if not result.is_one_plane:
            raise SuperdbError(
                f"{name}: a stack or a very large scene has no {format} file. Use `superdb parse`."
            )
        flag = {"X-Unfamiliar": str(result.unfamiliar).lower()}
        if format == "labelme":
            result.record(read_back(format, result.annotation))
            return JSONResponse(labelme_document(result.annotation, name), headers=flag)
        result.record()
        mask = labels_png(result.labels, result.colours, result.classes, is_guess=True)
        return Response(mask, headers=flag, media_type="image/png")

    return await app.parsing.run(work)
