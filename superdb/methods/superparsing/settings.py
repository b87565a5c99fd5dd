"""The settings of `local`, `mrf` and `crf`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from superdb.core.errors import SuperdbError
from superdb.methods.settings import Settings, setting

_FEATURES = 20


def _check_pairwise(term: str) -> None:
    if term not in ("cooccurrence", "contrast"):
        raise SuperdbError("The setting pairwise is cooccurrence (the MRF) or contrast (the CRF).")


def _smoothing(default: float) -> Any:
    return setting(default, "λ, the weight of the pair term", tries=(0.05, 0.1, 0.2, 0.3))


def _pairwise(default: str) -> Any:
    return setting(default, "The pair term: `cooccurrence` or `contrast`", check=_check_pairwise)


@dataclass(frozen=True)
class LocalSettings(Settings):
    alpha: float = setting(
        2.0, "Higher favours rare classes; 0 is the plain ratio", tries=(0.0, 2.0, 4.0, 6.0)
    )
    weights: Sequence[float] = setting((1.0,) * _FEATURES, "One for each feature")


@dataclass(frozen=True)
class MrfSettings(LocalSettings):
    smoothing: float = _smoothing(0.1)
    pairwise: str = _pairwise("cooccurrence")


@dataclass(frozen=True)
class CrfSettings(MrfSettings):
    smoothing: float = _smoothing(0.3)
    pairwise: str = _pairwise("contrast")
