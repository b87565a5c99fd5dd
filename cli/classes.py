"""`superdb classes`."""

from superdb.cli.options import Db, existing
from superdb.cli.printing import print_table, say
from typer import Typer

app = Typer(help="List, rename and merge classes.", no_args_is_help=True)


@app.command("list")
def list_classes(db: Db = None) -> None:
    """Print each class's id and name."""
    with existing(db) as collection:
        print_table(["id", "name"], collection.classes.items())


@app.command()
def rename(old: str, new: str, db: Db = None) -> None:
    """Rename a class. Files that use the old name still find it."""
    with existing(db) as collection:
        collection.rename_class(old, new)
    say(f"Renamed {old} to {new}.")


@app.command()
def merge(source: str, target: str, db: Db = None) -> None:
    """Relabel SOURCE as TARGET, now and in files ingested later."""
    with existing(db) as collection:
        collection.merge_classes(source, target)
    say(f"Merged {source} into {target}.")
