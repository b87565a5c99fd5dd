"""`superdb parse`."""

import logging
from pathlib import Path
from typing import Annotated

from superdb.cli import options as shared
from superdb.cli.options import DEFAULT_OUT, Db, existing, method_options
from superdb.cli.printing import say
from typer import Argument, Exit, Option, Typer

import superdb
from superdb.core.errors import SuperdbError

log = logging.getLogger("superdb")
app = Typer()


@app.command()
def parse(
    paths: Annotated[
        list[Path], Argument(metavar="IMAGE_OR_DIR...", help="Images, or folders of them.")
    ],
    method: shared.MethodName = "exemplar",
    superpixels: shared.Superpixels = None,
    out: shared.Out = DEFAULT_OUT,
    format: Annotated[
        str | None,
        Option(
            metavar="labelme|coco|yolo|labelstudio|geojson",
            help="Also write pre-annotations to correct.",
        ),
    ] = None,
    measure: Annotated[
        bool, Option("--measure", help="Also write STEM.objects.png, objects.csv and areas.csv.")
    ] = False,
    lengths: Annotated[
        bool, Option("--lengths", help="As --measure, with each centre line's length and width.")
    ] = False,
    pixel_size: Annotated[
        str | None,
        Option(
            metavar="SIZE",
            help="A pixel's side, such as '0.65 um'. It overrules the file's own.",
        ),
    ] = None,
    scale: Annotated[
        float | None,
        Option(
            metavar="FACTOR", help="Resample by this factor, where the one that was found is wrong."
        ),
    ] = None,
    probabilities: Annotated[
        bool,
        Option(
            "--probabilities", help="Also write STEM.probabilities.tif, a channel for each class."
        ),
    ] = False,
    bands: Annotated[
        str | None,
        Option(metavar="LIST", help="The bands to use, counted from 1. Default: as at ingest."),
    ] = None,
    pages: Annotated[
        str | None,
        Option(metavar="bands|slices", help="What a TIFF's pages are, where the file doesn't say."),
    ] = None,
    save: Annotated[bool, Option("--save", help="Also keep the results as rows, for SQL.")] = False,
    segmenter: Annotated[
        Path | None,
        Option(metavar="FILE", help="Label with a file from `superdb export`, and no database."),
    ] = None,
    detail: shared.Detail = None,
    assignments: shared.Assignments = None,
    untuned: shared.Untuned = False,
    scheduler: shared.Scheduler = None,
    db: Db = None,
) -> None:
    """Label every pixel. Writes STEM.labels.png, STEM.overlay.jpg and STEM.json.

    A map, a stack or a very large image gets STEM.labels.tif. After an interruption, the same
    command goes on with the next window or slice.
    """
    from superdb.outputs.writer import OutputWriter

    options = method_options(superpixels, assignments, untuned, detail)
    if segmenter and (db or scheduler):
        raise SuperdbError(
            "--segmenter needs no database or cluster. Leave out --db and --scheduler."
        )
    failed = False
    with (
        superdb.load(segmenter, progress=True)
        if segmenter
        else existing(db, scheduler) as collection
    ):
        files = collection.find_images(paths)
        options |= {"probabilities": probabilities, "bands": bands, "pages": pages}
        options |= {"save": save, "pixel_size": pixel_size, "scale": scale, "resume_in": out}
        with OutputWriter(out, files, format, measure, lengths) as writer:
            for file, result in collection.parse_many(files, method, **options):
                if isinstance(result, SuperdbError):
                    log.warning("Skipped: %s", result)
                    failed = True
                    continue
                written = writer.write(result, file)
                result.discard()
                for note in written.notes:
                    log.info(note)
                say(written.files[1])
    if failed:
        raise Exit(1)
