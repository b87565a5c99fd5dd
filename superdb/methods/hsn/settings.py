"""HSN's settings."""

from dataclasses import dataclass

from superdb.core.errors import SuperdbError
from superdb.methods.settings import Settings, setting

_ALL = "ABCDEF"


def segmentation_names(written: str) -> list[str]:
    names = set(written.upper().replace(",", ""))
    if not names <= set(_ALL):
        raise SuperdbError("The setting segmentations takes letters from A to F, such as ABCD.")
    return sorted(names)


@dataclass(frozen=True)
class HsnSettings(Settings):
    segmentations: str = setting(
        _ALL, "Which give cliques", steers_search=True, check=segmentation_names
    )
    smoothing: float = setting(30.0, "The weight of the contrast term", tries=(8.0, 30.0))
    clique_weight: float = setting(4.0, "The weight of the cliques", tries=(1.0, 8.0))
