"""Arguments that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import superdb
from superdb.core.errors import SuperdbError

if TYPE_CHECKING:
    from superdb.collection import Collection

Db = Annotated[
    str | None,
    Option(
        "--db",
        metavar="PATH_OR_URL",
        help="A folder or a postgresql:// URL. Default: SUPERDB_DB, else the nearest .superdb.",
    ),
]
MethodName = Annotated[
    str, Option("--method", metavar="NAME", help="exemplar, local, mrf, crf or hsn.")
]
Superpixels = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The build for local, mrf and crf: slico100 (default), slicoN or graph.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A setting of the method, such as smoothing=0.2."),
]
Untuned = Annotated[bool, Option("--untuned", help="Ignore the settings that `tune` stored.")]
Detail = Annotated[
    int | None,
    Option(help="Patches along each side for exemplar, 1 to 6 times the usual; 0 is automatic."),
]
Magnification = Annotated[
    str | None,
    Option(
        metavar="auto|fixed|photos",
        help="Whether a larger image shows more (fixed), or the same in more pixels (photos).",
    ),
]
EncoderName = Annotated[
    str | None,
    Option(
        metavar="NAME_OR_DIR",
        help="facebook/dinov2-small (default), facebook/dinov2-base, "
        "facebook/dinov2-with-registers-small or a folder.",
    ),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for results.")]
DEFAULT_OUT = Path("superdb-out")


def existing(db: str | None, scheduler: str | None = None) -> Collection:
    return superdb.open(db, create=False, scheduler=scheduler, progress=True)


def method_options(
    superpixels: str | None, assignments: list[str] | None, untuned: bool, detail: int | None = None
) -> dict[str, Any]:
    options: dict[str, Any] = {"superpixels": superpixels, "tuned": not untuned, "detail": detail}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals or name in ("method", "save", "split", "images", "report", "x", "y"):
            raise SuperdbError(
                f"--set {assignment}: write NAME=VALUE, with a setting of the method."
            )
        try:
            options[name] = json.loads(value)
        except ValueError:
            options[name] = value
    return options
