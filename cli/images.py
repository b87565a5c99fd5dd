"""The commands about single stored images."""

import sys
from typing import Annotated

from superdb.cli.options import Db, Json, existing
from superdb.cli.printing import print_json, print_table, say
from typer import Argument, Option, Typer, confirm

app = Typer()

Name = Annotated[str, Argument(help="A file's stem; STEM#ID where several share one.")]
Names = Annotated[list[str], Argument(help="File stems; STEM#ID where several share one.")]


@app.command()
def history(name: Name, as_json: Json = False, db: Db = None) -> None:
    """List the revisions of an image's mask, oldest first."""
    with existing(db) as collection:
        revisions = collection.history(name)
    columns = ["revision", "stored", "pixels_changed", "origin"]
    rows = [
        (each.number, f"{each.created_at.astimezone():%F %T}", each.pixels_changed, each.origin)
        for each in revisions
    ]
    if as_json:
        print_json([dict(zip(columns, row)) for row in rows])
    else:
        print_table(columns, rows)


@app.command()
def revert(
    name: Name,
    to: Annotated[
        int | None, Option(metavar="REVISION", help="Default: the one before the current one.")
    ] = None,
    db: Db = None,
) -> None:
    """Give an image an earlier mask again. The later ones stay in its history."""
    with existing(db) as collection:
        say(collection.revert(name, to))


@app.command()
def move(
    names: Names,
    split: Annotated[str, Option(metavar="NAME", help="train, val, test or your own.")],
    db: Db = None,
) -> None:
    """Put images in another split."""
    with existing(db) as collection:
        collection.set_split(names, split)
    say(f"Moved {', '.join(names)} to {split}.")


@app.command()
def remove(
    names: Names,
    yes: Annotated[bool, Option("--yes", help="Don't ask, even in a terminal.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    db: Db = None,
) -> None:
    """Forget images, the history of their masks, and all that was derived from them."""
    with existing(db) as collection:
        removals = collection.remove(*names, dry_run=True)
        say("\n  ".join(["This destroys, for good:", *map(str, removals)]))
        if dry_run:
            return
        if not yes and sys.stdin.isatty() and any(each.unfiled for each in removals):
            confirm("Go on?", abort=True)
        collection.remove(*names)
    say(f"Removed {', '.join(names)}.")
