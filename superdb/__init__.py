"""Label every pixel of a photo by looking up similar regions in PostgreSQL."""

import os
from typing import TYPE_CHECKING

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED

if TYPE_CHECKING:
    from superdb.collection import Collection

# ONNX Runtime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["UNLABELLED", "SuperdbError", "open"]


def open(
    db: str | os.PathLike[str] | None = None,
    *,
    create: bool = True,
    scheduler: str | None = None,
    progress: bool = False,
    port: int | None = None,
) -> "Collection":
    """Opens a collection: a folder, a postgresql:// URL, `SUPERDB_DB` or the nearest `.superdb`.

    `scheduler` is a Dask cluster's address, and `port` opens the embedded server to loopback TCP.
    """
    from superdb.collection import Collection  # here, so that `superdb --help` needn't load it

    return Collection(db, create=create, scheduler=scheduler, progress=progress, port=port)
