"""The user's `--ignore` options."""

from collections.abc import Sequence

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_CLASSES
from superdb.formats.classes.colours import BLACK, from_hex, pack, to_hex
from superdb.formats.folder.files import some_of
from superdb.formats.folder.names import BACKGROUND, class_name, means_unlabelled
from superdb.formats.sample import SourceClass


def is_ignored(value: int | None, source: SourceClass, ignore: Sequence[str]) -> bool:
    return any(_matches(option, value, source) for option in ignore)


def drop_ignored(
    classes: dict[int, SourceClass], ignore: Sequence[str], already: Sequence[str] = ()
) -> tuple[dict[int, SourceClass], str]:
    """The classes that remain, and in words what is unlabelled, beginning with `already`."""
    for option in ignore:
        # A number or a colour may be absent from this batch, but an unknown name is a slip.
        is_name = not option.strip().lstrip("-").isdigit() and from_hex(option) is None
        known = means_unlabelled(option) or any(_matches(option, *c) for c in classes.items())
        if is_name and not known:
            names = some_of((c.name or value for value, c in classes.items()), most=20)
            raise SuperdbError(
                f"--ignore {option}: there is no such class. "
                f"Give a mask value, a #rrggbb colour or one of: {names}."
            )
    kept, dropped = {}, list(already)
    for value, source in sorted(classes.items()):
        if is_ignored(value, source, ignore) or means_unlabelled(source.name or ""):
            dropped.append(source.name or f"value {value}")
        else:
            kept[value] = source
    if len(kept) > MAX_CLASSES:
        raise SuperdbError(
            f"The annotations hold {len(kept)} classes, over the limit of {MAX_CLASSES}. "
            "Check that they number classes and not objects, or merge some."
        )
    return kept, ", ".join(dropped) or "nothing"


def _matches(option: str, value: int | None, source: SourceClass) -> bool:
    is_blank = source.name == to_hex(BLACK) or (source.name is None and value == 0)
    name = BACKGROUND if is_blank else source.name or ""
    return (
        option.strip() == str(value)
        or class_name(option).casefold() == name.casefold() != ""
        or (source.colour is not None and from_hex(option) == pack(source.colour))
    )
