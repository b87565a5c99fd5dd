"""The tables, as SQLAlchemy models. Migrations make them; a test shows that the two agree.

Rows with a `build_id` can be made again from the sources.
"""

import pkgutil
from importlib import import_module

from superdb.store.models.base import Base

__all__ = ["Base"]

for _module in pkgutil.iter_modules(__path__):  # importing a model adds it to Base.metadata
    import_module(f"{__name__}.{_module.name}")
