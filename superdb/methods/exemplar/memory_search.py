"""The default method's searches, among exemplars in memory: those of an exported segmenter."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from superdb.methods.base import Support
from superdb.methods.exemplar.patches.clustering import Exemplars
from superdb.methods.exemplar.patches.retrieval import Neighbours
from superdb.vision import vectors

_ONE_CELL = 20_000  # exemplars, up to which all are compared with each query
_PROBED_CELLS = 12
_FITTED_A_CELL = 50  # exemplars from which the cells' centres are found


@dataclass(frozen=True)
class MemorySearch:
    """Exemplars in cells of like ones, of which a query opens the nearest. All are arrays."""

    embeddings: np.ndarray  # float16 as in the database, or int8
    lengths: np.ndarray  # of each
    classes: np.ndarray
    areas: np.ndarray
    priors: np.ndarray  # by class id
    cell_centres: np.ndarray
    starts: np.ndarray  # of each cell, and then the end

    @classmethod
    def of(cls, parts: Iterable[Exemplars], priors: np.ndarray, is_exact: bool) -> MemorySearch:
        """Unless it `is_exact`, embeddings are rounded to 8 bits."""
        rows = [(*_packed(each.embeddings, is_exact), each.classes, each.areas) for each in parts]
        columns = [np.concatenate(each) for each in zip(*rows)]
        embeddings, lengths = columns[:2]
        centres, cells = np.zeros((1, embeddings.shape[1]), np.float32), np.zeros(len(lengths), int)
        if len(lengths) > _ONE_CELL:
            count = round(len(lengths) ** 0.5)
            some = np.s_[:: max(count // _FITTED_A_CELL, 1)]
            centres = vectors.normalise(
                vectors.k_means(embeddings[some] / lengths[some, None], count)
            )
            cells = np.concatenate([(each @ centres.T).argmax(axis=1) for each, *_ in rows])
        order = np.argsort(cells, kind="stable")
        starts = np.searchsorted(cells[order], np.arange(len(centres) + 1))
        embeddings, lengths, classes, areas = (each[order] for each in columns)
        return cls(embeddings, lengths, classes.astype(np.uint16), areas, priors, centres, starts)

    def nearest(self, queries: np.ndarray, count: int, threads: int = 1) -> Neighbours:
        queries = queries.astype(np.float16).astype(np.float32)  # as the database takes them
        probed = np.argsort(-queries @ self.cell_centres.T)[:, :_PROBED_CELLS]
        met: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in queries]
        for cell in np.unique(probed):
            start, stop = self.starts[cell : cell + 2]
            asking, rows = np.flatnonzero((probed == cell).any(axis=1)), np.arange(start, stop)
            likeness = queries[asking] @ self.embeddings[start:stop].astype(np.float32).T
            for query, own in zip(asking, likeness / self.lengths[start:stop]):
                met[query].append((rows, own))
        best = []
        for rows, likeness in (map(np.concatenate, zip(*each)) for each in met):
            # Of equals the first, as in the database.
            near = likeness >= np.partition(likeness, -min(count, len(rows)))[-count:].min()
            best.append(rows[near][np.argsort(-likeness[near], kind="stable")[:count]])
        at = np.unique(np.concatenate(best))
        classes, nowhere = self.classes[at].astype(int), np.zeros((len(at), 4), int)
        embeddings = self.embeddings[at] / self.lengths[at, None]
        found = Exemplars(
            embeddings, classes, nowhere[:, 0], self.areas[at], nowhere, nowhere[:, 0]
        )
        return Neighbours(found, self.priors[classes])

    def pixels_like(self, responses: np.ndarray, gains: np.ndarray) -> list[Support]:
        return []  # it keeps none

    def in_memory(self) -> MemorySearch:
        return self


def _packed(embeddings: np.ndarray, is_exact: bool) -> tuple[np.ndarray, np.ndarray]:
    if is_exact:
        return embeddings.astype(np.float16), np.ones(len(embeddings), np.float32)
    steps = np.rint(127 * embeddings / np.abs(embeddings).max(axis=1, keepdims=True))
    return steps.astype(np.int8), np.linalg.norm(steps, axis=1)
