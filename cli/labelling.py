"""Commands that label photos."""

import logging
from pathlib import Path
from typing import Annotated

from superdb.cli import options as shared
from superdb.cli.options import DEFAULT_OUT, Db, existing, method_options
from superdb.cli.printing import print_json, print_table, say
from typer import Argument, BadParameter, Exit, Option, Typer

import superdb
from superdb.errors import SuperdbError

log = logging.getLogger("superdb")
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


@app.command()
def parse(
    paths: Annotated[
        list[Path], Argument(metavar="IMAGE_OR_DIR...", help="Photos, or folders of them.")
    ],
    method: shared.MethodName = "exemplar",
    superpixels: shared.Superpixels = None,
    out: shared.Out = DEFAULT_OUT,
    format: Annotated[
        str | None, Option(metavar="labelme|coco", help="Also write pre-annotations to correct.")
    ] = None,
    save: Annotated[bool, Option("--save", help="Also keep the results as rows, for SQL.")] = False,
    detail: shared.Detail = None,
    assignments: shared.Assignments = None,
    untuned: shared.Untuned = False,
    scheduler: shared.Scheduler = None,
    db: Db = None,
) -> None:
    """Label every pixel. Writes STEM.labels.png, STEM.overlay.jpg and STEM.json."""
    from superdb.export import OutputWriter

    options = method_options(superpixels, assignments, untuned, detail)
    failed = False
    with existing(db, scheduler) as collection:
        files = collection.find_images(paths)
        with OutputWriter(out, files, format) as writer:
            for file, result in collection.parse_many(files, method, save=save, **options):
                if isinstance(result, SuperdbError):
                    log.warning("Skipped: %s", result)
                    failed = True
                    continue
                written = writer.write(result, file)
                for note in written.notes:
                    log.info(note)
                say(written.files[1])
    if failed:
        raise Exit(1)


@app.command()
def explain(
    image: Path,
    at: Annotated[str, Option(metavar="X,Y", help="The point, in pixels from the top left.")],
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
    from superdb.export.contact_sheet import save_sheet

    try:
        x, y = map(int, at.split(","))
    except ValueError:
        raise BadParameter("write two whole numbers, such as 120,45", param_hint="--at") from None
    with existing(db) as collection:
        options = method_options(superpixels, assignments, untuned, detail)
        found = collection.explain(image, x, y, method, **options)
        sheet = collection.contact_sheet(found, top)
    log.info("Contact sheet: %s", save_sheet(sheet, out, f"{image.stem}.{x}-{y}"))
    if as_json:
        return print_json(found.as_dict())
    say(f"{x},{y} is {found.label}.\n")
    print_table(["class", "score"], list(found.scores.items())[:8])
    say("")
    regions = [(each.image, each.label, each.weight, each.box) for each in found.leading(top)]
    print_table(["image", "class", "weight", "box"], regions)
    if found.retrieval_set:
        say(f"\nRetrieval set, best first: {', '.join(found.retrieval_set)}\n")
        leading = list(dict.fromkeys([found.label, *found.scores]))[:5]
        votes = [(name, *(each.get(c, 0) for c in leading)) for name, each in found.votes.items()]
        print_table(["feature", *leading], votes)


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
