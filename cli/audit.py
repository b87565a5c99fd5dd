"""`superdb audit` and `superdb suggest`."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from superdb.cli import options as shared
from superdb.cli.options import DEFAULT_OUT, Db, existing
from superdb.cli.printing import print_json, print_table
from typer import Argument, Option, Typer

log = logging.getLogger("superdb")
app = Typer()


@app.command()
def audit(
    limit: Annotated[int, Option(min=1, help="How many regions to list.")] = 200,
    as_json: shared.Json = False,
    out: shared.Out = DEFAULT_OUT,
    db: Db = None,
) -> None:
    """Rank stored regions whose label the rest of the collection contradicts, with pictures."""
    from superdb.outputs.contact_sheet import save_sheet

    with existing(db) as collection:
        suspects = collection.audit(limit)
        if suspects:
            log.info(
                "Pictures: %s", save_sheet(collection.contact_sheet(suspects, 40), out, "audit")
            )
    columns = ["image", "label", "suggested", "score", "area", "box"]
    rows = [{name: getattr(suspect, name) for name in columns} for suspect in suspects]
    if as_json:
        return print_json(rows)
    print_table(columns, [list(row.values()) for row in rows])


@app.command()
def suggest(
    paths: Annotated[list[Path], Argument(metavar="FOLDER...", help="Unlabelled photos.")],
    count: Annotated[int, Option(min=1, help="How many to suggest.")] = 20,
    as_json: shared.Json = False,
    db: Db = None,
) -> None:
    """Rank unlabelled photos by what labelling them would teach, without near repeats."""
    with existing(db) as collection:
        suggestions = collection.suggest(paths, count)
    if as_json:
        return print_json([asdict(suggestion) for suggestion in suggestions])
    print_table(
        ["path", "novelty", ""],
        [(each.path, each.novelty, "unfamiliar" * each.unfamiliar) for each in suggestions],
    )
