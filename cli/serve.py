"""`superdb serve`."""

from pathlib import Path
from typing import Annotated

from superdb.cli.options import Db
from typer import Argument, Option, Typer

import superdb
from superdb.core.errors import SuperdbError

app = Typer()


@app.command()
def serve(
    folder: Annotated[Path | None, Argument(help="Its photos are the queue to label.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    db: Db = None,
) -> None:
    """Open a web page to label photos, question parses and manage the collection."""
    try:
        from superdb.web.serving import serve as run_server
    except ModuleNotFoundError as error:
        raise SuperdbError("`serve` needs the extra `web`: pip install '.[web]'") from error
    with superdb.open(db) as collection:
        files = collection.find_images(folder) if folder else []
        run_server(collection, port, [file.absolute() for file in files])
