"""The default method's settings."""

from dataclasses import dataclass, replace

from superdb.core.errors import SuperdbError
from superdb.encoders import patches
from superdb.methods.scale import Scale
from superdb.methods.settings import Settings, setting


def check_detail(detail: float) -> int:
    if detail not in range(patches.MAX_DETAIL + 1):
        raise SuperdbError(
            f"--detail is a whole number from 1 to {patches.MAX_DETAIL}, or 0 for automatic."
        )
    return int(detail)


@dataclass(frozen=True)
class ExemplarSettings(Settings):
    ridge: float = setting(
        0.7, "Higher is smoother, and trusts single exemplars less", tries=(0.2, 0.7, 2.0)
    )
    alpha: float = setting(0.35, "Higher favours rare classes", tries=(0.0, 0.15, 0.35, 0.6))
    detail: int = setting(
        0, "As `--detail`; 0 is the build's", steers_search=True, check=check_detail
    )

    def adjusted(self, scale: Scale) -> Scale:
        return replace(scale, detail=int(self.detail) or scale.detail)
