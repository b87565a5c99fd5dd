"""The names that builds may have."""

import re

from superdb.core.errors import SuperdbError

MAX_SUPERPIXELS = 2000


def kind_of(name: str) -> str:
    slico = re.fullmatch(r"slico([1-9]\d*)", name)
    if name == "graph" or (slico and 2 <= int(slico[1]) <= MAX_SUPERPIXELS):
        return "superpixels"
    if name in ("exemplars", "hsn"):
        return name
    raise SuperdbError(
        f"There is no build {name}. Choose exemplars, hsn, graph, "
        f"or slicoN with N from 2 to {MAX_SUPERPIXELS}, such as slico100."
    )
