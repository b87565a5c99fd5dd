"""Lets root run PostgreSQL, which refuses that id, with no user added and no folder loosened."""

import os
import shutil
import subprocess
from pathlib import Path

from superdb.core.errors import SuperdbError

_NOBODY = 65534
_UNSHARE = ["unshare", "--user", f"--map-user={_NOBODY}", f"--map-group={_NOBODY}"]


def _has_user_namespaces() -> bool:
    found = shutil.which("unshare") is not None
    return found and subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0


def unprivileged(data: Path) -> list[str]:
    """The prefix of a command that works in the data folder `data`."""
    if os.geteuid() != 0:
        return []
    status = data.stat()
    if status.st_uid == 0 and _has_user_namespaces():
        return _UNSHARE
    if not shutil.which("setpriv"):
        raise SuperdbError("PostgreSQL can't run as root here. Run superdb as an ordinary user.")
    if status.st_uid == 0:  # new, or made where user namespaces work
        subprocess.run(["chown", "-R", f"{_NOBODY}:{_NOBODY}", data], check=True)
        status = data.stat()
    return [
        "setpriv",
        f"--reuid={status.st_uid}",
        f"--regid={status.st_gid}",
        "--clear-groups",
        "--securebits=+no_setuid_fixup",
        "--inh-caps=+dac_override",
        "--ambient-caps=+dac_override",
    ]
