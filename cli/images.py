"""The commands about single stored images."""

from typing import Annotated

from superdb.cli.options import Db, existing
from superdb.cli.printing import say
from typer import Argument, Typer

app = Typer()


@app.command()
def remove(
    names: Annotated[list[str], Argument(help="File stems; STEM#ID where several share one.")],
    db: Db = None,
) -> None:
    """Forget images and all that was derived from them."""
    with existing(db) as collection:
        collection.remove(*names)
    say(f"Removed {', '.join(names)}.")
