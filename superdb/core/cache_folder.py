"""Where superdb keeps what it downloads."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    folder = Path(os.environ.get("SUPERDB_CACHE") or user_cache_path("superdb"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()
