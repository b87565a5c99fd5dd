"""`superdb ingest`."""

from pathlib import Path
from typing import Annotated

from superdb.cli.options import Db, Detail, EncoderName, Scheduler
from superdb.cli.printing import say
from typer import Argument, Exit, Option, Typer

import superdb

app = Typer()


@app.command()
def ingest(
    path: Annotated[
        Path | None, Argument(help="A folder of labelled images, or a COCO file.")
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="Put all in this split. Default: the layout's, else train."),
    ] = None,
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="A class list, as text or CSV.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A mask value, class or #colour that is unlabelled."),
    ] = None,
    build: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A build to make. Default: exemplars and slico100."),
    ] = None,
    images: Annotated[Path | None, Option(metavar="DIR", help="Where the images are.")] = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="Where the masks are.")] = None,
    edited_only: Annotated[
        bool, Option("--edited-only", help="Leave out pre-annotations that no one has edited.")
    ] = False,
    encoder: EncoderName = None,
    detail: Detail = None,
    scheduler: Scheduler = None,
    db: Db = None,
) -> None:
    """Store labelled images. Run it again to resume, or to pick up changes."""
    from superdb.formats import read_dataset

    # Read first, so that a folder which isn't understood leaves no empty database behind.
    dataset = read_dataset(path, classes=classes, ignore=ignore or (), images=images, masks=masks)
    with superdb.open(db, scheduler=scheduler, progress=True) as collection:
        report = collection.ingest(
            dataset,
            split=split,
            builds=build or (),
            edited_only=edited_only,
            encoder=encoder,
            detail=detail,
            on_stored=say,
        )
    if report.problems:
        raise Exit(1)
