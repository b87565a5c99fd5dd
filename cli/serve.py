"""`superdb serve`."""

from typing import Annotated

from superdb.cli.options import Db
from typer import Option, Typer

import superdb
from superdb.core.errors import SuperdbError

app = Typer()


@app.command()
def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    db: Db = None,
) -> None:
    """Open a web page to see, question and correct parses."""
    try:
        from superdb.web.serving import serve as run_server
    except ModuleNotFoundError as error:
        raise SuperdbError("`serve` needs the extra `web`: pip install '.[web]'") from error
    with superdb.open(db) as collection:
        run_server(collection, port)
