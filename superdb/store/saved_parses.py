"""Results of `parse --save`, as rows."""

import numpy as np

from superdb.outputs.result import ParseResult
from superdb.store import locks
from superdb.store.database import Connection, scalar
from superdb.store.images import pixel_digest
from superdb.store.locks import Lock


def save(
    connection: Connection,
    parse: ParseResult,
    name: str,
    path: str | None,
    contacts: tuple[np.ndarray, np.ndarray],
) -> None:
    """Replaces any earlier result for this photo. `contacts` are class pairs and border lengths."""
    identity = [name, pixel_digest(parse.raster.rgb)]
    locks.take(connection, Lock.SAVED_PARSE, "".join(identity))
    connection.execute("DELETE FROM parses WHERE name = %s AND sha256 = %s", identity)
    parse_id = scalar(
        connection,
        """INSERT INTO parses (name, sha256, path, method, height, width)
           VALUES (%s, %s, %s, %s, %s, %s) RETURNING id""",
        *identity,
        path,
        parse.method,
        *parse.labels.shape,
    )
    columns = "parse_id, segment, class_id, pixels, confidence, x, y, width, height"
    with connection.cursor().copy(f"COPY parse_segments ({columns}) FROM STDIN") as copy:
        for number, each in enumerate(parse.segments):
            copy.write_row((parse_id, number, each.class_id, each.area, each.confidence, *each.box))
    columns = "parse_id, class_id, neighbour_id, length"
    with connection.cursor().copy(f"COPY parse_contacts ({columns}) FROM STDIN") as copy:
        for (one, other), length in zip(contacts[0].tolist(), contacts[1].tolist()):
            copy.write_row((parse_id, one, other, length))
            copy.write_row((parse_id, other, one, length))
