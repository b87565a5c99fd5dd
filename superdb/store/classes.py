"""Classes: matching them by name between ingests, renaming and merging."""

from collections.abc import Mapping
from itertools import count

from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_CLASSES, UNLABELLED
from superdb.store import masks
from superdb.store.database import Connection

Colour = tuple[int, int, int]


def listing(connection: Connection) -> list[tuple[int, str, Colour | None]]:
    """Id, name and the user's colour of each class."""
    rows = connection.execute("SELECT id, name, colour FROM classes ORDER BY id")
    return [(id, name, colour and tuple(bytes.fromhex(colour[1:]))) for id, name, colour in rows]


def names(connection: Connection) -> dict[int, str]:
    return {class_id: name for class_id, name, _ in listing(connection)}


def checked(name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= 200 and name.isprintable()):
        raise SuperdbError("A class's name is 1 to 200 printable characters.")
    return name


def _placeholder(value: int) -> str:
    return f"class_{value}"


def register(
    connection: Connection,
    classes: Mapping[int, tuple[str | None, Colour | None]],
    names_placeholders: bool = False,
) -> dict[int, int]:
    """The class id for each mask value of a data set, adding the classes that are new.

    A name finds its class. A bare number means the class with that id. A new class keeps its
    number if that is free. `names_placeholders` is for masks that were first read with no names.
    """
    current = names(connection)
    aliases = connection.execute("SELECT name, former_id, class_id FROM class_aliases").fetchall()
    by_name = {name: id for name, _, id in aliases} | {name: id for id, name in current.items()}
    by_number = {former: id for _, former, id in aliases} | {id: id for id in current}
    spare = (id for id in count() if id not in by_number and id not in classes)
    ids = {}
    for value, (name, colour) in sorted(classes.items()):
        found = by_number.get(value) if name is None else by_name.get(name)
        name = name or _placeholder(value)
        if found is None:
            unnamed = names_placeholders and current.get(value) == _placeholder(value)
            is_free = value not in by_number and value < UNLABELLED
            found = by_name[name] = value if is_free or unnamed else next(spare)
            connection.execute(
                """INSERT INTO classes (id, name, colour) VALUES (%s, %s, %s) ON CONFLICT (id)
                   DO UPDATE SET name = excluded.name, colour = excluded.colour""",
                [found, name, colour and f"#{bytes(colour).hex()}"],
            )
        ids[value] = found
    if (total := len({*current, *ids.values()})) > MAX_CLASSES:
        raise SuperdbError(
            f"That would make {total} classes, and the limit is {MAX_CLASSES}. "
            "Merge classes, or leave some out with --ignore."
        )
    return ids


def drop_if_unused(connection: Connection, name: str) -> None:
    connection.execute(
        """DELETE FROM classes
           WHERE name = %s AND NOT EXISTS (SELECT FROM image_classes WHERE class_id = id)""",
        [name],
    )


def find(connection: Connection, name: str) -> int:
    ids = {name: class_id for class_id, name in names(connection).items()}
    if name not in ids:
        raise SuperdbError(f"No class is named {name}. The classes are: {', '.join(ids)}.")
    return ids[name]


def rename(connection: Connection, old: str, new: str) -> None:
    class_id = find(connection, old)
    if new in names(connection).values():
        raise SuperdbError(f"{new} is a class already. Join the two with `superdb classes merge`.")
    connection.execute("UPDATE classes SET name = %s WHERE id = %s", [new, class_id])
    _remember_name(connection, old, class_id, None)


def merge(connection: Connection, source: str, target: str) -> None:
    """Relabels `source` as `target` everywhere, and deletes it."""
    ids = {"source": find(connection, source), "target": find(connection, target)}
    if source == target:
        raise SuperdbError("Name two different classes to merge.")
    holders = connection.execute(
        "SELECT image_id FROM image_classes WHERE class_id = %(source)s", ids
    )
    for (image_id,) in holders.fetchall():
        mask = masks.unpack(masks.current_png(connection, image_id) or b"")
        mask[mask == ids["source"]] = ids["target"]
        masks.revise(connection, image_id, masks.pack(mask), f"merge of {source} into {target}")
    for statement in _MERGE:
        connection.execute(statement, ids)
    _remember_name(connection, source, ids["target"], ids["source"])


_MERGE = (
    "UPDATE mask_files SET class_ids = array_replace(class_ids, %(source)s::int, %(target)s::int)",
    "UPDATE class_aliases SET class_id = %(target)s WHERE class_id = %(source)s",
    "UPDATE parse_segments SET class_id = %(target)s WHERE class_id = %(source)s",
    """WITH old AS (
           DELETE FROM parse_contacts WHERE %(source)s IN (class_id, neighbour_id)
           RETURNING parse_id, length, array_replace(
               ARRAY[class_id, neighbour_id], %(source)s::int, %(target)s::int) AS ids)
       INSERT INTO parse_contacts AS c (parse_id, class_id, neighbour_id, length)
       SELECT parse_id, ids[1], ids[2], length FROM old WHERE ids[1] <> ids[2]
       ON CONFLICT (parse_id, class_id, neighbour_id)
       DO UPDATE SET length = c.length + excluded.length""",
    "DELETE FROM classes WHERE id = %(source)s",
)


def _remember_name(connection: Connection, name: str, class_id: int, former_id: int | None) -> None:
    connection.execute(
        """INSERT INTO class_aliases AS a (name, class_id, former_id) VALUES (%s, %s, %s)
           ON CONFLICT (name) DO UPDATE
           SET class_id = excluded.class_id,
               former_id = coalesce(excluded.former_id, a.former_id)""",
        [name, class_id, former_id],
    )
