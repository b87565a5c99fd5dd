"""`superdb info`."""

from superdb.cli.options import Db, Json, existing
from superdb.cli.printing import print_json, print_table, say
from typer import Typer

app = Typer()


@app.command()
def info(as_json: Json = False, db: Db = None) -> None:
    """Show the collection's images, classes and builds."""
    with existing(db) as collection:
        facts = collection.info()
    if as_json:
        return print_json(facts)
    say(f"Images: {', '.join(f'{n} {split}' for split, n in facts['images'].items()) or 'none'}")
    say(f"Classes ({len(facts['classes'])}): {', '.join(facts['classes'])}\n")
    rows = [
        (name, build["images"], round(build["bytes"] / 1e6), ", ".join(build["tuned"]))
        for name, build in facts["builds"].items()
    ]
    print_table(["build", "images", "MB", "tuned"], rows)
