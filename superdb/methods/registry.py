"""The methods by name, and a method as a user asks for it.

Steps and builds are imported on first use, which keeps other methods off a default parse's path.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from superdb.core.build_names import kind_of
from superdb.core.errors import SuperdbError
from superdb.methods.base import Labeller
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.methods.hsn.settings import HsnSettings
from superdb.methods.settings import Settings
from superdb.methods.superparsing.settings import CrfSettings, LocalSettings, MrfSettings

if TYPE_CHECKING:  # a segmenter that was loaded from a file imports nothing of the store
    from superdb.methods.stored import Builder, DefaultBuilder, Excluded
    from superdb.store.builds import Build
    from superdb.store.database import Database


class Registration(NamedTuple):
    package: str  # holds the module `build`
    defaults: Settings
    build: str  # the one that it uses unless told otherwise
    module: str = "steps"  # in that package, with the function `labeller`


DEFAULT = "exemplar"
# The most accurate first.
METHODS = {
    DEFAULT: Registration("exemplar", ExemplarSettings(), "exemplars", module="build"),
    "crf": Registration("superparsing", CrfSettings(), "slico100"),
    "mrf": Registration("superparsing", MrfSettings(), "slico100"),
    "local": Registration("superparsing", LocalSettings(), "slico100"),
    "hsn": Registration("hsn", HsnSettings(), "hsn"),
}


def builder(build_name: str) -> Builder:
    packages = {kind_of(each.build): each.package for each in METHODS.values()}
    return cast("Builder", import_module(f"superdb.methods.{packages[kind_of(build_name)]}.build"))


def default_builder() -> DefaultBuilder:
    return cast("DefaultBuilder", builder(METHODS[DEFAULT].build))


def imported_labeller(document: dict[str, Any], arrays: dict[str, Any]) -> Labeller:
    """From what the default method's labeller has `exported`."""
    return import_module(f"superdb.methods.{METHODS[DEFAULT].package}.steps").imported(
        document, arrays
    )


@dataclass(frozen=True)
class Method:
    """A method as the user asked for it."""

    name: str = DEFAULT
    superpixels: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    tuned: bool = True

    @classmethod
    def of(cls, name: str, options: Mapping[str, Any]) -> Method:
        """From keyword arguments, where None means not given."""
        given = {key: value for key, value in options.items() if value is not None}
        superpixels, tuned = given.pop("superpixels", None), given.pop("tuned", True)
        return cls(name, superpixels, given, tuned)

    def __post_init__(self) -> None:
        if self.name not in METHODS:
            raise SuperdbError(f"There is no method {self.name}. Choose {', '.join(METHODS)}.")
        if self.superpixels and kind_of(self.superpixels) != "superpixels":
            raise SuperdbError("--superpixels is graph or slicoN, such as slico100.")
        if self.superpixels and kind_of(METHODS[self.name].build) != "superpixels":
            raise SuperdbError("--superpixels goes with --method local, mrf or crf.")
        METHODS[self.name].defaults.changed(self.overrides)  # refuses bad ones before any work

    @property
    def build_name(self) -> str:
        return self.superpixels or METHODS[self.name].build

    def settings(self, tuned: Mapping[str, Mapping[str, Any]]) -> Settings:
        """`tuned` is what `tune` stored with the build, by method."""
        stored = tuned.get(self.name, {}) if self.tuned else {}
        return METHODS[self.name].defaults.changed({**stored, **self.overrides})

    def labeller(self, database: Database, build: Build, excluded: Excluded) -> Labeller:
        entry = METHODS[self.name]
        module = import_module(f"superdb.methods.{entry.package}.{entry.module}")
        return module.labeller(database, build, excluded)
