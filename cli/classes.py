"""`superdb classes`."""

from superdb.cli.options import Db, existing
from superdb.cli.printing import print_table, say
from typer import Typer

app = Typer(help="List, rename, merge, delete and restore classes.", no_args_is_help=True)


@app.command("list")
def list_classes(db: Db = None) -> None:
    """Print each class's id and name."""
    with existing(db) as collection:
        print_table(["id", "name"], collection.classes.items())


@app.command()
def rename(old: str, new: str, db: Db = None) -> None:
    """Rename a class. Files that use the old name still find it."""
    with existing(db) as collection:
        say(collection.rename_class(old, new))


@app.command()
def recolour(name: str, colour: str, db: Db = None) -> None:
    """Show a class in COLOUR, which is #rrggbb."""
    with existing(db) as collection:
        collection.recolour_class(name, colour)
    say(f"{name} is shown in {colour}.")


@app.command()
def merge(source: str, target: str, db: Db = None) -> None:
    """Relabel SOURCE as TARGET, now and in files ingested later."""
    with existing(db) as collection:
        say(collection.merge_classes(source, target))


@app.command()
def delete(name: str, db: Db = None) -> None:
    """Make a class's pixels unlabelled, now and in files ingested later."""
    with existing(db) as collection:
        say(collection.delete_class(name))


@app.command()
def restore(name: str, db: Db = None) -> None:
    """Undo the merge or deletion of a class, but keep what was labelled since."""
    with existing(db) as collection:
        say(collection.restore_class(name))
