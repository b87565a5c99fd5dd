"""`superdb build`."""

from typing import Annotated

from superdb.cli.options import Db, Detail, EncoderName, Magnification, Scheduler, existing
from superdb.cli.printing import say
from typer import Argument, Option, Typer

app = Typer()


@app.command()
def build(
    name: Annotated[str, Argument(help="exemplars, slicoN (such as slico100), graph or hsn.")],
    drop: Annotated[bool, Option("--drop", help="Delete the build instead.")] = False,
    encoder: EncoderName = None,
    detail: Detail = None,
    magnification: Magnification = None,
    scheduler: Scheduler = None,
    db: Db = None,
) -> None:
    """Make a build from the stored images, or make it again."""
    with existing(db, scheduler) as collection:
        if drop:
            collection.drop_build(name)
        else:
            collection.build(name, encoder=encoder, detail=detail, magnification=magnification)
    say(f"{'Dropped' if drop else 'Built'} {name}.")
