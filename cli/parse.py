"""`superdb parse`."""

import logging
from pathlib import Path
from typing import Annotated

from superdb.cli import options as shared
from superdb.cli.options import (
    DEFAULT_OUT,
    Db,
    existing,
    method_options,
)
from superdb.cli.printing import say
from typer import Argument, Exit, Option, Typer

from superdb.core.errors import SuperdbError

log = logging.getLogger("superdb")
app = Typer()


@app.command()
def parse(
    paths: Annotated[
        list[Path], Argument(metavar="IMAGE_OR_DIR...", help="Photos, or folders of them.")
    ],
    method: shared.MethodName = "exemplar",
    superpixels: shared.Superpixels = None,
    out: shared.Out = DEFAULT_OUT,
    format: Annotated[
        str | None, Option(metavar="labelme|coco", help="Also write pre-annotations to correct.")
    ] = None,
    save: Annotated[bool, Option("--save", help="Also keep the results as rows, for SQL.")] = False,
    detail: shared.Detail = None,
    assignments: shared.Assignments = None,
    untuned: shared.Untuned = False,
    scheduler: shared.Scheduler = None,
    db: Db = None,
) -> None:
    """Label every pixel. Writes STEM.labels.png, STEM.overlay.jpg and STEM.json."""
    from superdb.outputs import OutputWriter

    options = method_options(superpixels, assignments, untuned, detail)
    failed = False
    with existing(db, scheduler) as collection:
        files = collection.find_images(paths)
        with OutputWriter(out, files, format) as writer:
            for file, result in collection.parse_many(files, method, save=save, **options):
                if isinstance(result, SuperdbError):
                    log.warning("Skipped: %s", result)
                    failed = True
                    continue
                written = writer.write(result, file)
                for note in written.notes:
                    log.info(note)
                say(written.files[1])
    if failed:
        raise Exit(1)
