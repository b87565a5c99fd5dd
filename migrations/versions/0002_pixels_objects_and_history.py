"""Pixel samples, bands and scale, objects, the origin of labels, and remembered options."""

import pkgutil
from importlib import import_module
from types import ModuleType

from superdb.migrations import format_0002

revision = "0002"
down_revision = "0001"


def _parts() -> list[ModuleType]:
    """In the order of their names."""
    names = sorted(module.name for module in pkgutil.iter_modules(format_0002.__path__))
    return [import_module(f"{format_0002.__name__}.{name}") for name in names]


def upgrade() -> None:
    for part in _parts():
        part.upgrade()


def downgrade() -> None:
    for part in reversed(_parts()):
        part.downgrade()
