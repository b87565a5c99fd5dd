"""Label every pixel of an image by looking up similar regions in PostgreSQL."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from superdb.core.errors import ConflictError, SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.version import VERSION as __version__

if TYPE_CHECKING:
    from superdb.collection import Collection
    from superdb.segmenter.exported import LoadedSegmenter

# ONNX Runtime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["UNLABELLED", "ConflictError", "SuperdbError", "__version__", "load", "open"]


def open(
    db: str | os.PathLike[str] | None = None,
    *,
    create: bool = True,
    scheduler: str | None = None,
    progress: bool = False,
    port: int | None = None,
) -> Collection:
    """Opens a collection, starting its embedded server if it has one.

    Parameters
    ----------
    db : path or str, optional
        A folder or a postgresql:// URL. Default: `SUPERDB_DB`, else the nearest `.superdb`.
    create : bool
        Whether to make an empty collection where there is none.
    scheduler : str, optional
        The address of a Dask cluster to work on.
    progress : bool
        Whether long work shows a bar on standard error.
    port : int, optional
        Also opens the embedded server to loopback TCP, with a password.

    Raises
    ------
    SuperdbError
        If the database can't be reached, or a later release wrote it.

    Examples
    --------
    >>> with superdb.open("my-collection") as db:
    ...     report = db.ingest("labelled")
    ...     labels = db.parse("photos/first.jpg").labels
    """
    from superdb.collection import Collection  # here, so that `superdb --help` needn't load it

    return Collection(db, create=create, scheduler=scheduler, progress=progress, port=port)


def load(path: str | os.PathLike[str], *, progress: bool = False) -> LoadedSegmenter:
    """Opens a file that `export` wrote. It has a collection's `parse` and `parse_many`.

    Raises
    ------
    SuperdbError
        If the file is damaged, or a later release wrote it.

    Examples
    --------
    >>> name = db.export("scenes.segmenter")
    >>> labels = superdb.load("scenes.segmenter").parse("photos/first.jpg").labels
    """
    from superdb.segmenter.exported import LoadedSegmenter

    return LoadedSegmenter(Path(path), progress)
