"""`superdb ingest`."""

from pathlib import Path
from typing import Annotated, Any

from superdb.cli.options import Db, Detail, EncoderName, Magnification, Scheduler, existing
from superdb.cli.printing import say
from typer import Argument, Exit, Option, Typer

import superdb

app = Typer()


@app.command()
def ingest(
    path: Annotated[
        Path | None, Argument(help="A folder or zip of labelled images, or an annotation file.")
    ] = None,
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="Put all in this split. Default: the layout's, else train."),
    ] = None,
    classes: Annotated[
        Path | None, Option(metavar="FILE", help="A class list, as text or CSV.")
    ] = None,
    class_ids: Annotated[
        bool, Option("--class-ids", help="The masks' bare numbers are this collection's class ids.")
    ] = False,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A mask value, class or #colour that is unlabelled."),
    ] = None,
    background: Annotated[
        bool,
        Option("--background", help="What is not painted is a class, even among strokes."),
    ] = False,
    objects: Annotated[
        str | None,
        Option(metavar="CLASS", help="Masks number single objects of this class; 0 is background."),
    ] = None,
    bands: Annotated[
        str | None,
        Option(metavar="LIST", help="The bands to use, counted from 1, as in 4,3,2. Default: all."),
    ] = None,
    pages: Annotated[
        str | None,
        Option(metavar="bands|slices", help="What a TIFF's pages are, where the file doesn't say."),
    ] = None,
    images: Annotated[Path | None, Option(metavar="DIR", help="Where the images are.")] = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="Where the masks are.")] = None,
    forget_options: Annotated[
        bool, Option("--forget-options", help="Drop the options above that an earlier run gave.")
    ] = False,
    edited_only: Annotated[
        bool, Option(help="Leave out superdb's own guesses that no one has edited.")
    ] = True,
    accept: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Take this image's file whole, even if it is a guess."),
    ] = None,
    build: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A build to make. Default: exemplars and slico100."),
    ] = None,
    encoder: EncoderName = None,
    detail: Detail = None,
    magnification: Magnification = None,
    scheduler: Scheduler = None,
    db: Db = None,
) -> None:
    """Store labelled images. Run it again to resume, or to pick up changes."""
    from superdb.formats import read_dataset

    reading: dict[str, Any] = {"classes": classes, "ignore": ignore or (), "objects": objects}
    reading |= {"images": images, "masks": masks}
    try:
        collection, dataset = existing(db, scheduler), None
    except superdb.SuperdbError:
        # Read first, so that a folder which isn't understood leaves no empty database behind.
        dataset = read_dataset(path, **reading)
        collection = superdb.open(db, scheduler=scheduler, progress=True)
    with collection:
        report = collection.ingest(
            path,
            **reading,
            split=split,
            class_ids=class_ids,
            background=background,
            bands=bands,
            pages=pages,
            forget_options=forget_options,
            edited_only=edited_only,
            accept=accept or (),
            builds=build or (),
            encoder=encoder,
            detail=detail,
            magnification=magnification,
            on_stored=say,
            dataset=dataset,
        )
    if report.problems:
        raise Exit(1)
