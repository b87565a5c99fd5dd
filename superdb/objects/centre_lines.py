"""The centre lines of objects: their lengths, branch points and ends, in any number of dimensions.

A skeleton's own pixels would overstate a length, by up to 8% in their staircases and by any amount
in the spurs that a rough outline gives. So spurs are cut off, and the line is smoothed.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from superdb.core.tiling import Slices
from superdb.objects.planes import Plane, windows

_SMOOTHING_ROUNDS = 8, 32  # which reach about two and four pixels either way
_SPUR = 1.5  # radii of the object at its foot, up to which a side branch is only a bump
_PRUNINGS = 3
_PINHOLE = 8  # pixels
_MARGIN = 96  # pixels; an object twice as thick as this may be measured wrongly across a seam


@dataclass(frozen=True)
class _Graph:
    places: np.ndarray  # (nodes, axes) in pixels
    radii: np.ndarray  # of the object, in pixels
    links: np.ndarray  # (2, links)

    @property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.links.ravel(), minlength=len(self.places))

    def groups(self, chosen: np.ndarray) -> np.ndarray:
        """A number for each node, which those that the chosen links join have in common."""
        from scipy.sparse import coo_array, csgraph  # slow to import

        ends, shape = self.links[:, chosen], (len(self.places),) * 2
        graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=shape)
        return csgraph.connected_components(graph, directed=False)[1]

    def smoothed(self, more: int = 1) -> np.ndarray:
        """The places, with ends and branch points held. A wider object has wider wiggles."""
        places, is_inner = self.places.astype(float), self.degrees == 2
        one, other = np.hstack([self.links, self.links[::-1]])
        rounds = more * np.clip(2 * self.radii**2, *_SMOOTHING_ROUNDS)
        for done in range(int(rounds.max(initial=0))):
            beside = np.array([np.bincount(one, each[other], len(places)) for each in places.T]).T
            moves = (is_inner & (rounds > done))[:, None]
            places = np.where(moves, places / 2 + beside / 4, places)
        return places

    def lengths(self, spacing: np.ndarray) -> np.ndarray:
        """Of each link."""
        places = self.smoothed()
        return np.linalg.norm((places[self.links[0]] - places[self.links[1]]) * spacing, axis=1)

    def without_spurs(self) -> _Graph:
        degrees, (one, other) = self.degrees, self.links
        is_fork = degrees > 2
        branches = self.groups(~is_fork[one] & ~is_fork[other])
        own = branches[np.where(is_fork[one], other, one)]  # of each link
        lengths = np.bincount(own, self.lengths(np.ones(1)), len(degrees))
        has_end = np.bincount(branches, degrees == 1, len(degrees)) > 0
        feet = np.flatnonzero((is_fork[one] != is_fork[other]) & has_end[own])
        forks = np.where(is_fork[one], one, other)[feet]
        excess = lengths[own[feet]] - _SPUR * self.radii[forks] - 1
        # Where all of a fork's branches are that short, the object is a blob, and keeps two.
        order = np.lexsort((excess, forks))
        turn = np.arange(len(order)) - np.searchsorted(forks[order], forks[order])
        is_blob = (np.bincount(forks, excess < 0, len(degrees)) == degrees)[forks[order]]
        spurs = feet[order][(excess[order] < 0) & (turn < degrees[forks[order]] - 2 * is_blob)]
        return _Graph(self.places, self.radii, self.links[:, ~np.isin(own, own[spurs])])

    def branch_points(self) -> np.ndarray:
        """One node of each. Forks within the object's own width of each other are one crossing."""
        is_fork, (one, other) = self.degrees > 2, self.links
        branches = self.groups(~is_fork[one] & ~is_fork[other])
        own = branches[np.where(is_fork[one], other, one)]
        lengths = np.bincount(own, minlength=len(is_fork))[own]
        is_short = lengths <= 2 * np.maximum(self.radii[one], self.radii[other])
        forks = np.flatnonzero(is_fork)
        crossings = self.groups(is_short | (is_fork[one] & is_fork[other]))[forks]
        return forks[np.unique(crossings, return_index=True)[1]]


def _without_pinholes(numbers: np.ndarray) -> np.ndarray:
    """A line would go round both sides of each."""
    from scipy.ndimage import maximum_filter  # slow to import
    from skimage.morphology import remove_small_holes

    holes = remove_small_holes(numbers > 0, max_size=_PINHOLE) & (numbers == 0)
    return np.where(holes, maximum_filter(numbers, 3), numbers)


def _skeleton(numbers: np.ndarray) -> _Graph:
    from scipy.ndimage import distance_transform_edt  # slow to import
    from skimage.morphology import skeletonize

    padded = np.pad(numbers, 1)
    flat, strides = padded.ravel(), np.array(padded.strides) // padded.itemsize
    steps = np.array([s for s in product((-1, 0, 1), repeat=numbers.ndim) if s > (0,) * len(s)])
    inside = flat > 0
    for offset in strides:  # objects that share a side are thinned each by itself
        inside[:-offset] &= (flat[offset:] == flat[:-offset]) | (flat[offset:] == 0)
    inside = inside.reshape(padded.shape)
    line = skeletonize(inside, method="lee").ravel() > 0
    nodes, links = np.flatnonzero(line), []
    for step in steps:
        is_linked = line[nodes + step @ strides]
        for part in product(*({0, each} for each in step)):
            if any(part) and part != tuple(step):  # no short cut past a pixel of the line
                is_linked &= ~line[nodes + np.dot(part, strides)]
        starts = np.flatnonzero(is_linked)
        links.append([starts, np.searchsorted(nodes, nodes[starts] + step @ strides)])
    places = np.transpose(np.unravel_index(nodes, padded.shape)) - 1
    return _Graph(places, distance_transform_edt(inside).flat[nodes], np.hstack(links))


def _shortfalls(graph: _Graph, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Thinning eats into a line's ends. For each end, the step that brings it back to one radius
    from the object's tip."""
    links = np.hstack([graph.links, graph.links[::-1]])
    ends, inner = links[:, graph.degrees[links[0]] == 1]
    headings = graph.places[ends] - graph.smoothed(2)[inner]
    headings /= np.linalg.norm(headings, axis=1, keepdims=True) + 1e-9
    own, padded = numbers[*graph.places[ends].T], np.pad(numbers, 1)
    reach, going = np.zeros(len(ends)), np.ones(len(ends), bool)
    while (going := going & (reach < 3 * graph.radii[ends])).any():
        reach += going * 0.5
        at = np.rint(graph.places[ends] + reach[:, None] * headings).astype(int) + 1
        going &= padded[*at.T] == own
    return ends, headings * np.maximum(reach - graph.radii[ends], 0)[:, None]


def centre_lines(
    numbers: np.ndarray, inner: Slices, spacing: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Points of the lines in the `inner` part: their objects, and (3, points) their shares of the
    length, of the branch points and of the ends. `spacing` is a pixel's side along each axis."""
    numbers = _without_pinholes(numbers)
    graph = _skeleton(numbers)
    for _ in range(_PRUNINGS):
        graph = graph.without_spurs()
    shares = np.zeros((3, len(graph.places)))
    np.add.at(shares[0], graph.links[0], graph.lengths(np.array(spacing)))
    ends, steps = _shortfalls(graph, numbers)
    shares[0, ends] += np.linalg.norm(steps * spacing, axis=1)
    shares[1, graph.branch_points()], shares[2] = 1, graph.degrees == 1
    starts, stops = ([getattr(each, end) for each in inner] for end in ("start", "stop"))
    is_own = ((graph.places >= starts) & (graph.places < stops)).all(axis=1)
    return numbers[*graph.places[is_own].T], shares[:, is_own]


def measure_lines(numbers: Plane, wanted: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """(3, objects): the length, branch points and ends of those with the `wanted` numbers."""
    totals = np.zeros((3, len(wanted)))
    for window in windows(numbers.shape, _MARGIN) if len(wanted) else ():
        owners, shares = centre_lines(np.asarray(numbers[window.seen]), window.inner, spacing)
        totals += [
            np.bincount(np.searchsorted(wanted, owners), each, len(wanted)) for each in shares
        ]
    return totals


def mean_widths(areas: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Of bands with round ends that have those areas, so a disc's is its diameter."""
    return (np.sqrt(lengths**2 + np.pi * areas) - lengths) * 2 / np.pi
