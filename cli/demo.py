"""`superdb demo`."""

from pathlib import Path

from superdb.cli.printing import say
from typer import Typer

import superdb

app = Typer()


@app.command()
def demo() -> None:
    """Learn from one photo and label another, in ./superdb-demo."""
    from superdb.demo import write_example

    folder = Path("superdb-demo")
    labelled, photo = write_example(folder)
    with superdb.open(folder / ".superdb", progress=True) as collection:
        say(collection.ingest(labelled))
        files = collection.parse(photo).save(folder / "results", photo.stem)
    say(f"\nLabelled {photo}. Open {files[1]} to see it.")
