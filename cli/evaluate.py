"""`superdb evaluate` and `superdb tune`."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from superdb.cli import options as shared
from superdb.cli.options import Db, existing, method_options
from superdb.cli.printing import print_json, print_table, say
from typer import Option, Typer

log = logging.getLogger("superdb")
app = Typer()


@app.command()
def evaluate(
    split: Annotated[
        str | None,
        Option(metavar="NAME", help="Default: test, else val, else cross-validate train."),
    ] = None,
    images: Annotated[
        Path | None, Option(metavar="LIST", help="A file of image names to score.")
    ] = None,
    method: shared.MethodName = "exemplar",
    superpixels: shared.Superpixels = None,
    as_json: shared.Json = False,
    report: Annotated[
        Path | None, Option(metavar="DIR", help="Also write DIR/report.html.")
    ] = None,
    detail: shared.Detail = None,
    assignments: shared.Assignments = None,
    untuned: shared.Untuned = False,
    scheduler: shared.Scheduler = None,
    db: Db = None,
) -> None:
    """Score stored images against their masks. No image is its own evidence."""
    options = method_options(superpixels, assignments, untuned, detail)
    with existing(db, scheduler) as collection:
        result = collection.evaluate(method, split=split, images=images, report=report, **options)
    if report:
        log.info("Report: %s", report / "report.html")
    if as_json:
        log.info("Scored %s.", result.protocol)
        return print_json(result.as_dict())
    say(result)


@app.command()
def tune(
    method: shared.MethodName = "exemplar",
    superpixels: shared.Superpixels = None,
    metric: Annotated[
        str,
        Option(
            help="mean_iou, pixel_accuracy, class_accuracy, or both to raise those two together."
        ),
    ] = "mean_iou",
    limit: Annotated[int, Option(min=2, help="How many training images to try.")] = 300,
    as_json: shared.Json = False,
    scheduler: shared.Scheduler = None,
    db: Db = None,
) -> None:
    """Choose a method's constants on training images, and store them with its build."""
    with existing(db, scheduler) as collection:
        result = collection.tune(method, superpixels=superpixels, metric=metric, limit=limit)
    if as_json:
        return print_json(asdict(result))
    rows = [(name, result.before[name], result.after[name]) for name in result.before]
    print_table([f"on {result.images} training images", "untuned", "tuned"], rows)
    say(f"\nStored: {result.settings}" if result.settings else "\nThe defaults did best.")
