"""Running the audit, and settling what it flags."""

from typing import Any, Literal

from fastapi import APIRouter
from fastapi.responses import Response

from superdb.core.geometry import Window
from superdb.web import pictures
from superdb.web.parameters import App, Number

router = APIRouter(prefix="/audit")


@router.post("")
def start(app: App) -> dict[str, Any]:
    app.audit.start()
    return app.audit.report()


@router.get("")
def report(app: App) -> dict[str, Any]:
    return app.audit.report()


@router.get("/{suspect_id}/thumbnail")
async def thumbnail(app: App, suspect_id: str) -> Response:
    def work() -> Response:
        suspect = app.audit.suspect(suspect_id)
        raster = app.collection.image(suspect.image).raster
        return pictures.region(raster, Window.of_box(suspect.box), suspect.pixels)

    return await app.drawing.run(work)


@router.get("/{suspect_id}/pixels")
def pixels(app: App, suspect_id: str) -> Response:
    return pictures.hatching(app.audit.suspect(suspect_id).pixels)


@router.delete("/dismissed/{suspect_id}")
def take_back(app: App, suspect_id: str, image_id: Number) -> dict[str, str]:
    app.audit.take_back(image_id, suspect_id)
    return {"id": suspect_id}


@router.post("/{suspect_id}/{verdict}")
async def settle(
    app: App, suspect_id: str, verdict: Literal["fix", "dismiss", "undo"]
) -> dict[str, str]:
    await app.saving.run(getattr(app.audit, verdict), app.audit.suspect(suspect_id))
    return {"id": suspect_id}
