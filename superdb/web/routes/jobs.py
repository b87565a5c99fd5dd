"""Results for more than the part on show, and the segmenter's file."""

import tempfile
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from fastapi.responses import FileResponse, Response

from superdb.web.parameters import App, Name

router = APIRouter()


@router.post("/job")
def start(app: App, photo: Name | None = None, method: str = "exemplar") -> dict[str, Any] | None:
    """Of one photo, or else of the whole queue."""
    if photo:
        chosen = app.photos.get(photo)
        app.jobs.start(app.photos.canvas(chosen).name, [chosen], method)
    else:
        app.jobs.start("queue", app.queue.photos(), method)
    return app.jobs.report


@router.get("/job")
def report(app: App) -> dict[str, Any] | None:
    return app.jobs.report


@router.delete("/job")
def cancel(app: App) -> None:
    app.jobs.cancel()


@router.get("/job/download")
def download(app: App) -> FileResponse:
    file, name = app.jobs.archive()
    return FileResponse(file, media_type="application/zip", filename=f"{name}.results.zip")


@router.get("/segmenter")
async def segmenter(app: App) -> Response:
    def work() -> Response:
        with tempfile.TemporaryDirectory(prefix="superdb-") as folder:
            name = app.collection.export(file := Path(folder, "file"))
            saved_as = f"attachment; filename*=UTF-8''{name}.segmenter"
            return Response(file.read_bytes(), 200, {"Content-Disposition": saved_as})

    return await app.saving.run(work)
