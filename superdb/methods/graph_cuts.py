"""GCO's graph cuts, which are installed with superdb only where they need no compiler."""

from superdb.core.errors import SuperdbError

try:
    from bkgco import BKEnergy
except ModuleNotFoundError as error:
    raise SuperdbError(
        "The methods mrf, crf and hsn need bkgco, which has no ready-made build for this Python "
        "or processor. With a C++ compiler installed, install superdb's extra `gco`."
    ) from error

__all__ = ["BKEnergy"]
