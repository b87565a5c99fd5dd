"""A method's settings are a typed class, from which checks, tuning and docs follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.methods.scale import Scale


def setting(
    default: Any,
    meaning: str,
    *,
    tries: Sequence[float] = (),
    steers_search: bool = False,
    check: Callable[[Any], object] = lambda _: None,
) -> Any:
    """A field of a `Settings` class. Its values are text, or numbers of 0 or more, as the default.

    `tune` tries the values `tries`. A setting that `steers_search` changes what is searched for,
    not only what is made of it. `check` raises SuperdbError for a value that is out of range.
    """
    facts = {"meaning": meaning, "tries": tries, "steers_search": steers_search, "check": check}
    return field(default=default, metadata=facts)


@dataclass(frozen=True)
class Settings:
    """Every instance has been checked."""

    def __post_init__(self) -> None:
        for each in fields(self):
            _check_kind(each, getattr(self, each.name))
            each.metadata["check"](getattr(self, each.name))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        names = [each.name for each in fields(self)]
        if unknown := changes.keys() - names:
            raise SuperdbError(
                f"The method has no setting {', '.join(sorted(map(str, unknown)))}. "
                f"Its settings are {', '.join(names)}."
            )
        return replace(self, **changes)

    def adjusted(self, scale: Scale) -> Scale:
        """The collection's scale, with whatever these settings overrule in it."""
        return scale

    def as_dict(self) -> dict[str, Any]:
        """As plain values, which JSON can hold."""
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @property
    def grid(self) -> dict[str, Sequence[float]]:
        """The values that `tune` tries."""
        return {each.name: tries for each in fields(self) if (tries := each.metadata["tries"])}

    @property
    def search_key(self) -> tuple[Any, ...]:
        """Equal for settings that can share one search."""
        steering = (each.name for each in fields(self) if each.metadata["steers_search"])
        return tuple(getattr(self, name) for name in steering)


def _check_kind(described: Field[Any], value: Any) -> None:
    name, default = described.name, described.default
    if isinstance(default, str):
        if not isinstance(value, str):
            raise SuperdbError(f"The setting {name} is text, such as {default}.")
        return
    given, usual = np.asarray(value), np.asarray(default)
    is_number = given.dtype.kind in "iuf" and given.shape == usual.shape
    if not (is_number and np.isfinite(given).all() and (given >= 0).all()):
        raise SuperdbError(
            f"The setting {name} takes values of 0 or more, such as {usual.tolist()}."
        )
