"""Minimises an energy of binary variables by a graph cut (Kolmogorov and Zabih, 2004)."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

_STEPS = 2**29  # of the greatest capacity, since SciPy's are whole numbers of 32 bits


def minimise(unary: np.ndarray, pairs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """(n,) values of 0 or 1, and 0 where it makes no difference.

    `unary` is (n, 2). Each of the (e, 2) `pairs` has `costs` for 00, 01, 10 and 11, of which the
    outer two add up to no more than the inner two.
    """
    count, (first, second), (both_0, up, down, both_1) = len(unary), pairs.T, costs.T
    links = np.maximum(up + down - both_0 - both_1, 0) / 2  # paid where the two differ
    rises = unary[:, 1] - unary[:, 0] + np.bincount(first, down - both_0 - links, count)
    rises += np.bincount(second, up - both_0 - links, count)  # the cost of a 1
    # A greater one than all of a variable's links would change nothing, and cost precision.
    most = np.bincount(first, links, count) + np.bincount(second, links, count) + 1
    rises = rises.clip(-most, most)
    own, source, sink = np.arange(count), count, count + 1
    tails = np.r_[first, second, np.where(rises > 0, source, own)]
    heads = np.r_[second, first, np.where(rises > 0, own, sink)]
    graph = csr_array((np.r_[links, links, np.abs(rises)], (tails, heads)), (sink + 1,) * 2)
    graph.data = np.rint(graph.data * _STEPS / max(graph.data.max(), 1e-12)).astype(np.int32)
    graph.eliminate_zeros()
    room = (graph - maximum_flow(graph, source, sink).flow) > 0
    return np.isin(own, breadth_first_order(room.T, sink, return_predecessors=False)).astype(int)
