"""Files that appear only once they are complete."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from superdb.core.errors import SuperdbError


@contextmanager
def whole_file(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Gives the path to write, alone in a folder that may hold other scratch files too."""
    if path.exists() and not overwrite:
        raise SuperdbError(f"{path} exists. Choose another name, or add --overwrite.")
    if path.is_dir() or not path.parent.is_dir():
        raise SuperdbError(f"Can't write {path}. Name a file, in a folder that exists.")
    with TemporaryDirectory(dir=path.parent, prefix=".superdb-unfinished-") as folder:
        yield (unfinished := Path(folder, f"unfinished{path.suffix}"))
        with unfinished.open("r+b") as written:
            os.fsync(written.fileno())  # it may be about to replace the only other copy
        unfinished.replace(path)
