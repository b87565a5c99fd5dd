"""`superdb export`."""

from pathlib import Path
from typing import Annotated

from superdb.cli.options import Db, existing
from superdb.cli.printing import say
from typer import Argument, Option, Typer

app = Typer()


@app.command()
def export(
    file: Annotated[Path, Argument(metavar="FILE", help="Such as cells.segmenter.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
    db: Db = None,
) -> None:
    """Write the segmenter as one file, with no image in it, for `parse --segmenter`."""
    with existing(db) as collection:
        name = collection.export(file, overwrite=overwrite)
    say(f"Wrote the segmenter {name} to {file} ({file.stat().st_size / 1e6:.1f} MB).")
