"""Commands that change a collection."""

from pathlib import Path
from typing import Annotated

from superdb.cli.options import Db, Detail, EncoderName, Scheduler, existing
from superdb.cli.printing import print_table, say
from typer import Argument, Exit, Option, Typer

import superdb

app = Typer()
classes_app = Typer(help="List, rename and merge classes.", no_args_is_help=True)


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
    from superdb.datasets import read_dataset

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


@app.command()
def build(
    name: Annotated[str, Argument(help="exemplars, slicoN (such as slico100), graph or hsn.")],
    drop: Annotated[bool, Option("--drop", help="Delete the build instead.")] = False,
    encoder: EncoderName = None,
    detail: Detail = None,
    scheduler: Scheduler = None,
    db: Db = None,
) -> None:
    """Make a build from the stored images, or make it again."""
    with existing(db, scheduler) as collection:
        if drop:
            collection.drop_build(name)
        else:
            collection.build(name, encoder=encoder, detail=detail)
    say(f"{'Dropped' if drop else 'Built'} {name}.")


@app.command()
def remove(
    names: Annotated[list[str], Argument(help="File stems; STEM#ID where several share one.")],
    db: Db = None,
) -> None:
    """Forget images and all that was derived from them."""
    with existing(db) as collection:
        collection.remove(*names)
    say(f"Removed {', '.join(names)}.")


@classes_app.command("list")
def list_classes(db: Db = None) -> None:
    """Print each class's id and name."""
    with existing(db) as collection:
        print_table(["id", "name"], collection.classes.items())


@classes_app.command()
def rename(old: str, new: str, db: Db = None) -> None:
    """Rename a class. Files that use the old name still find it."""
    with existing(db) as collection:
        collection.rename_class(old, new)
    say(f"Renamed {old} to {new}.")


@classes_app.command()
def merge(source: str, target: str, db: Db = None) -> None:
    """Relabel SOURCE as TARGET, now and in files ingested later."""
    with existing(db) as collection:
        collection.merge_classes(source, target)
    say(f"Merged {source} into {target}.")
