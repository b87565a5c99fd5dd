"""Where conda-forge is, by the settings that conda and mamba read."""

import os
from pathlib import Path
from typing import Any

import yaml

from superdb.core.errors import SuperdbError

_CHANNEL = "conda-forge"
# A later file wins.
_SETTINGS_FILES = (
    "/etc/conda/.condarc",
    "/etc/conda/condarc",
    "$CONDA_ROOT/.condarc",
    "$MAMBA_ROOT_PREFIX/.condarc",
    "~/.config/conda/.condarc",
    "~/.config/conda/condarc",
    "$XDG_CONFIG_HOME/conda/.condarc",
    "$XDG_CONFIG_HOME/conda/condarc",
    "~/.conda/.condarc",
    "~/.conda/condarc",
    "~/.condarc",
    "~/.mambarc",
    "$CONDA_PREFIX/.condarc",
    "$CONDARC",
    "$MAMBARC",
)


def channel_url() -> str:
    settings = _settings()
    listed = os.environ.get("CONDA_CHANNELS", "").split(",") + (settings.get("channels") or [])
    candidates = [
        *(url for url in map(str, listed) if "://" in url and _names_channel(url)),
        *((settings.get("mirrored_channels") or {}).get(_CHANNEL) or ()),
        (settings.get("custom_channels") or {}).get(_CHANNEL),
        os.environ.get("CONDA_CHANNEL_ALIAS"),
        settings.get("channel_alias"),
        "https://conda.anaconda.org",
    ]
    url = os.path.expandvars(next(filter(None, candidates))).strip().rstrip("/")
    return url if _names_channel(url) else f"{url}/{_CHANNEL}"


def _names_channel(url: str) -> bool:
    return url.strip().rstrip("/").endswith(f"/{_CHANNEL}")


def _settings() -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name in _SETTINGS_FILES:
        path = Path(os.path.expandvars(name)).expanduser()
        if path.is_absolute() and path.is_file():
            try:
                settings |= yaml.safe_load(path.read_bytes()) or {}
            except yaml.YAMLError, TypeError, ValueError:  # not echoed: it may hold a token
                raise SuperdbError(f"{path} is not YAML that conda can read. Mend it.") from None
    return settings
