"""`superdb explain`."""

import logging
from dataclasses import astuple
from pathlib import Path
from typing import Annotated

from superdb.cli import options as shared
from superdb.cli.options import DEFAULT_OUT, Db, existing, method_options
from superdb.cli.printing import print_json, print_table, say
from typer import BadParameter, Option, Typer

log = logging.getLogger("superdb")
app = Typer()


@app.command()
def explain(
    image: Path,
    at: Annotated[str, Option(metavar="X,Y", help="The point, in pixels from the top left.")],
    plane: Annotated[int, Option(min=0, help="Which slice of a stack, counted from 0.")] = 0,
    method: shared.MethodName = "exemplar",
    superpixels: shared.Superpixels = None,
    top: Annotated[int, Option(min=1, help="How many stored regions to show. JSON has all.")] = 14,
    out: shared.Out = DEFAULT_OUT,
    as_json: shared.Json = False,
    detail: shared.Detail = None,
    assignments: shared.Assignments = None,
    untuned: shared.Untuned = False,
    db: Db = None,
) -> None:
    """Show why a point got its label, and draw the stored regions that decided it."""
    from superdb.outputs.contact_sheet import save_sheet

    try:
        x, y = map(int, at.split(","))
    except ValueError:
        raise BadParameter("write two whole numbers, such as 120,45", param_hint="--at") from None
    with existing(db) as collection:
        options = method_options(superpixels, assignments, untuned, detail)
        found = collection.explain(image, x, y, method, plane=plane, **options)
        sheet = collection.contact_sheet(found, top)
    log.info("Contact sheet: %s", save_sheet(sheet, out, f"{image.stem}.{x}-{y}"))
    if as_json:
        return print_json(found.as_dict())
    say(f"{x},{y} is {found.label}. {found.overruled}".strip() + "\n")
    scores = list(found.scores.items())[:8]
    if alone := found.region_scores:
        rows = [(name, score, alone.get(name, 0.0)) for name, score in scores]
        print_table(["class", "score", "by the regions alone"], rows)
    else:
        print_table(["class", "score"], scores)
    say("")
    regions = [(each.image, each.label, each.weight, each.box) for each in found.leading(top)]
    print_table(["image", "class", "weight", "box"], regions)
    if found.pixels:
        say("\nThe stored pixels most like this one:\n")
        print_table(["image", "class", "likeness", "x", "y"], map(astuple, found.pixels))
    if found.retrieval_set:
        say(f"\nRetrieval set, best first: {', '.join(found.retrieval_set)}\n")
        leading = list(dict.fromkeys([found.label, *found.scores]))[:5]
        votes = [(name, *(each.get(c, 0) for c in leading)) for name, each in found.votes.items()]
        print_table(["feature", *leading], votes)
