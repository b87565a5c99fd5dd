"""Classes: matching them by name, renaming them, retiring them and bringing them back.

A class that is merged or deleted is retired. It keeps its id and answers to its names, so that old
revisions and files can still be read.
"""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_CLASSES, UNLABELLED
from superdb.store.database import Connection, scalar, storable

Colour = tuple[int, int, int]

_MAX_NAME = 200


@dataclass(frozen=True)
class RetiredClass:
    id: int
    name: str
    successor_id: int | None  # None if it was deleted


def listing(connection: Connection) -> list[tuple[int, str, Colour | None]]:
    """Id, name and the user's colour of each class."""
    rows = connection.execute("SELECT id, name, colour FROM classes ORDER BY id")
    return [(id, name, colour and tuple(bytes.fromhex(colour[1:]))) for id, name, colour in rows]


def names(connection: Connection) -> dict[int, str]:
    return {class_id: name for class_id, name, _ in listing(connection)}


def retired(connection: Connection) -> list[RetiredClass]:
    rows = connection.execute("SELECT id, name, successor_id FROM retired_classes ORDER BY id")
    return [RetiredClass(*row) for row in rows]


def successors(connection: Connection) -> dict[int, int]:
    """For each retired class, the class that stands for it now, or UNLABELLED."""
    steps = {each.id: each.successor_id for each in retired(connection)}

    def last(class_id: int | None) -> int:
        while class_id in steps:
            class_id = steps[class_id]
        return UNLABELLED if class_id is None else class_id

    return {class_id: last(class_id) for class_id in steps}


def succession(connection: Connection) -> np.ndarray:
    """`successors` as a table that a mask can index. Other ids stand for themselves."""
    table, heirs = np.arange(UNLABELLED + 1, dtype=np.uint16), successors(connection)
    table[list(heirs)] = list(heirs.values())
    return table


def background(connection: Connection) -> int | None:
    """The class that has no objects."""
    return scalar(connection, "SELECT min(id) FROM classes WHERE lower(name) = 'background'")


def lacking_pixels(connection: Connection) -> dict[int, str]:
    """The classes that were made again after a merge or a deletion, and can still be restored."""
    return dict(connection.execute("SELECT id, name FROM classes WHERE lacks_pixels").fetchall())


def mark_lacking(connection: Connection, class_id: int, lacks: bool) -> None:
    connection.execute("UPDATE classes SET lacks_pixels = %s WHERE id = %s", [lacks, class_id])


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", storable(name)).split())


def folded(name: str) -> str:
    """Equal for names that differ only in letter case, Unicode form or the kind of space."""
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return " ".join(plain.replace("\N{ZERO WIDTH SPACE}", "").split())


def checked(name: str) -> str:
    """Scripts such as Persian need the joiners, which Python doesn't count as printable."""
    tidied = tidy(name)
    visible = tidied.replace("\N{ZERO WIDTH NON-JOINER}", "").replace("\N{ZERO WIDTH JOINER}", "")
    if not (0 < len(visible) <= _MAX_NAME and visible.isprintable()):
        raise SuperdbError(
            f"A class can't be named {name[:_MAX_NAME]!r}. "
            f"Give it 1 to {_MAX_NAME} printable characters."
        )
    return tidied


def placeholder(value: int) -> str:
    return f"class_{value}"


class Directory:
    """Finds classes by name. An exact name comes first, since `Car` may be stored beside `car`."""

    def __init__(self, connection: Connection) -> None:
        self.live = names(connection)
        self.retired = {each.id: each for each in retired(connection)}
        self._current: dict[str, int] = {}
        self._former: dict[str, int] = {}
        for class_id, name in self.live.items():
            self._enter(self._current, name, class_id)
        for name, class_id in connection.execute("SELECT name, class_id FROM class_aliases"):
            self._enter(self._former, name, class_id)

    @staticmethod
    def _enter(table: dict[str, int], name: str, class_id: int) -> None:
        table.setdefault(folded(name), class_id)
        table[name] = class_id

    def add(self, class_id: int, name: str) -> None:
        self.live[class_id] = name
        self._enter(self._current, name, class_id)

    def current(self, name: str) -> int | None:
        return self._current.get(name, self._current.get(folded(name)))

    def former(self, name: str) -> int | None:
        """The class, live or retired, that last had this name."""
        return self._former.get(name, self._former.get(folded(name)))

    def gone(self, name: str) -> RetiredClass | None:
        """The retired class that last had this name, even if a live one has had it since."""
        namesakes = [each for each in self.retired.values() if folded(each.name) == folded(name)]
        former = self.retired.get(self.former(name))  # type: ignore[arg-type]
        return former or (namesakes[-1] if namesakes else None)

    def meaning(self, name: str) -> int | None:
        found = self.current(name)
        return self.former(name) if found is None else found

    def require(self, name: str) -> int:
        if (class_id := self.current(name)) is None:
            gone = self.gone(name)
            raise SuperdbError(
                f"The class {gone.name} was {self.fate(gone)}. `superdb classes restore` undoes it."
                if gone
                else f"No class is named {name!r}. They are: {', '.join(self.live.values())}."
            )
        return class_id

    def name_of(self, class_id: int) -> str:
        return self.live.get(class_id) or self.retired[class_id].name

    def fate(self, gone: RetiredClass) -> str:
        heir = gone.successor_id
        return "deleted" if heir is None else f"merged into {self.name_of(heir)}"

    def is_taken(self, class_id: int) -> bool:
        return class_id in self.live or class_id in self.retired


def register(
    connection: Connection,
    classes: Mapping[int, tuple[str | None, Colour | None]],
    names_placeholders: bool = False,
) -> dict[int, int]:
    """The class id, perhaps retired, for each mask value of a data set. New classes are added.

    A name finds its class. A bare number means the class with that id. A new class keeps its
    number if that is free. `names_placeholders` is for masks that were first read with no names.
    """
    known = Directory(connection)
    spare = (id for id in count() if not known.is_taken(id) and id not in classes)
    ids = {}
    for value, (name, colour) in sorted(classes.items()):
        if name is not None and "\0" in name:
            raise SuperdbError(f"The class name {name!r} holds a NUL character. Correct it.")
        found = known.meaning(name or placeholder(value))
        if found is None and name is None and known.is_taken(value):
            found = value
        if found is None:
            unnamed = names_placeholders and known.live.get(value) == placeholder(value)
            is_free = not known.is_taken(value) and value < UNLABELLED
            found = value if is_free or unnamed else next(spare)
            known.add(found, tidy(name or placeholder(value)))
            connection.execute(
                """INSERT INTO classes (id, name, colour) VALUES (%s, %s, %s) ON CONFLICT (id)
                   DO UPDATE SET name = excluded.name, colour = excluded.colour""",
                [found, known.live[found], colour and _hex(colour)],
            )
        ids[value] = found
    _check_count(connection)
    return ids


def create(connection: Connection, name: str) -> int:
    """A new class, even if another once had its name."""
    connection.execute("DELETE FROM class_aliases WHERE name = ANY(%s)", [_like(connection, name)])
    return register(connection, {UNLABELLED: (name, None)})[UNLABELLED]


def _check_count(connection: Connection) -> None:
    if (total := scalar(connection, "SELECT count(*) FROM classes")) > MAX_CLASSES:
        raise SuperdbError(
            f"That would make {total} classes, and the limit is {MAX_CLASSES}. "
            "Merge classes, or leave some out with --ignore."
        )


def withdraw(connection: Connection, name: str) -> dict[int, tuple[str, Colour | None]]:
    """Takes back a class that was just made, if it was. `register` can make it again."""
    made = {id: (own, colour) for id, own, colour in listing(connection) if folded(own) == name}
    drop_unused(connection, made)
    return made


def drop_unused(connection: Connection, class_ids: Iterable[int]) -> None:
    """For classes that were only just made, and that no revision holds."""
    connection.execute(
        """DELETE FROM classes
           WHERE id = ANY(%s) AND NOT EXISTS (SELECT FROM image_classes WHERE class_id = id)""",
        [list(class_ids)],
    )


def hold(connection: Connection, class_ids: Iterable[int]) -> None:
    """Keeps the classes from being merged or deleted until the transaction ends."""
    wanted = set(map(int, class_ids)) - {UNLABELLED}
    query = "SELECT id FROM classes WHERE id = ANY(%s) FOR KEY SHARE"
    if missing := wanted - {row[0] for row in connection.execute(query, [list(wanted)])}:
        known = Directory(connection)
        if gone := known.retired.get(min(missing)):
            raise SuperdbError(
                f"The class {gone.name} was {known.fate(gone)} meanwhile, so nothing was saved. "
                "Try again without it, or bring it back with `superdb classes restore`."
            )
        raise SuperdbError(f"No class has the id {min(missing)}. `add_class` makes one.")


def rename(connection: Connection, class_id: int, name: str) -> None:
    _remember_name(connection, class_id)
    connection.execute("UPDATE classes SET name = %s WHERE id = %s", [name, class_id])


def recolour(connection: Connection, class_id: int, colour: Colour) -> None:
    connection.execute("UPDATE classes SET colour = %s WHERE id = %s", [_hex(colour), class_id])


def lock(connection: Connection, class_id: int) -> None:
    """Waits for those who `hold` the class, and keeps others from it."""
    connection.execute("SELECT FROM classes WHERE id = %s FOR UPDATE", [class_id])


def retire(connection: Connection, class_id: int, successor_id: int | None) -> None:
    """Once no current mask or saved parse holds the class."""
    _remember_name(connection, class_id)
    connection.execute(
        """WITH gone AS (DELETE FROM classes WHERE id = %s RETURNING id, name, colour)
           INSERT INTO retired_classes (id, name, colour, successor_id) SELECT *, %s FROM gone""",
        [class_id, successor_id],
    )


def revive(connection: Connection, class_id: int) -> str:
    """Makes a retired class live, with no pixels. Its name gets a number if another has it now."""
    known = Directory(connection)
    old = known.name_of(class_id)
    choices = (f"{old} ({number})" if number > 1 else old for number in count(1))
    name = next(each for each in choices if each not in known.live.values())
    connection.execute(
        """WITH back AS (DELETE FROM retired_classes WHERE id = %s RETURNING id, colour)
           INSERT INTO classes (id, colour, name) SELECT *, %s FROM back""",
        [class_id, name],
    )
    _check_count(connection)
    return name


def _remember_name(connection: Connection, class_id: int) -> None:
    connection.execute(
        """INSERT INTO class_aliases (name, class_id) SELECT name, id FROM classes WHERE id = %s
           ON CONFLICT (name) DO UPDATE SET class_id = excluded.class_id""",
        [class_id],
    )


def _like(connection: Connection, name: str) -> list[str]:
    rows = connection.execute("SELECT name FROM class_aliases")
    return [row[0] for row in rows if folded(row[0]) == folded(name)]


def _hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
