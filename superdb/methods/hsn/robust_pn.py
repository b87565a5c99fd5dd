"""HSN's pixel CRF (equations 1 to 4), solved by α-expansion as in Kohli et al. (2008)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from superdb.methods.graph_cuts import minimise

THETA = 0.6
_MAX_LAST_MOVES = 100  # each lowers the energy; this only guards against rounding


@dataclass(frozen=True)
class Cliques:
    """One segmentation. A superpixel costs γ_k if all of it has label k, rising in a straight line
    to γ_max when `truncation` of its pixels, at most half, have other labels."""

    members: np.ndarray  # (pixels,) each pixel's superpixel
    gamma: np.ndarray  # (superpixels, labels)
    truncation: float

    @property
    def ceiling(self) -> np.ndarray:
        return self.gamma.max(axis=1, keepdims=True)

    @property
    def slopes(self) -> np.ndarray:
        """(superpixels, labels): the cost of each pixel that strays from the label."""
        return (self.ceiling - self.gamma) / (self.truncation * np.bincount(self.members))[:, None]

    def uncapped_costs(self, labels: np.ndarray) -> np.ndarray:
        """(superpixels, labels): the cost if that label is taken as the dominant one."""
        codes = self.members * self.gamma.shape[1] + labels
        counts = np.bincount(codes, minlength=self.gamma.size).reshape(self.gamma.shape)
        return self.gamma + self.slopes * (counts.sum(axis=1, keepdims=True) - counts)


def clique_costs(log_probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Equations 3 and 4: |c|^θ · −log Pr for each label, counted from the likeliest one's."""
    return sizes[:, None] ** THETA * (
        log_probabilities.max(axis=1, keepdims=True) - log_probabilities
    )


def contrast_edges(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 4-connected grid's edges, and Boykov and Jolly's weights exp(−β‖I_i − I_j‖²)."""
    numbers = np.arange(image.shape[0] * image.shape[1], dtype=np.int32).reshape(image.shape[:2])
    pairs = (numbers[:, :-1], numbers[:, 1:]), (numbers[:-1], numbers[1:])
    edges = np.vstack([np.stack(pair, axis=2).reshape(-1, 2) for pair in pairs])
    colours = image.reshape(-1, 3).astype(float)
    squared = ((colours[edges[:, 0]] - colours[edges[:, 1]]) ** 2).sum(axis=1)
    return edges, np.exp(-squared / (2 * squared.mean() + 1e-9))


@dataclass(frozen=True)
class PixelCrf:
    unary: np.ndarray  # (pixels, labels)
    edges: np.ndarray
    weights: np.ndarray
    segmentations: Sequence[Cliques]

    def energy(self, labels: np.ndarray) -> float:
        """Equation 1. The least likely label has no slope, so its cost is the cap."""
        cut = labels[self.edges[:, 0]] != labels[self.edges[:, 1]]
        cliques = sum(each.uncapped_costs(labels).min(axis=1).sum() for each in self.segmentations)
        return float(
            self.unary[np.arange(len(labels)), labels].sum() + self.weights @ cut + cliques
        )

    def local_energies(self, labels: np.ndarray) -> np.ndarray:
        """(pixels, labels): how the energy changes if that pixel alone takes that label."""
        own = np.arange(len(labels)), labels
        energies = self.unary.astype(float)
        for here, there in (self.edges.T, self.edges.T[::-1]):
            np.subtract.at(energies, (here, labels[there]), self.weights)
        for cliques in self.segmentations:
            slopes = cliques.slopes[cliques.members]
            straying = cliques.uncapped_costs(labels)[cliques.members]
            straying[own] += slopes[own]
            energies += np.minimum(straying - slopes, straying.min(axis=1, keepdims=True))
        return energies - energies[own][:, None]

    def expand(self, labels: np.ndarray, alpha: int) -> np.ndarray:
        """The best labelling in which each pixel keeps its label (0) or takes α (1)."""
        unaries = [
            np.stack([self.unary[np.arange(len(labels)), labels], self.unary[:, alpha]], axis=1)
        ]
        first, second = labels[self.edges.T]
        differ = np.stack([first != second, first != alpha, second != alpha, first < 0], axis=1)
        terms = [(self.edges, differ * self.weights[:, None])]
        for cliques in self.segmentations:
            for gains, pixels, slopes, for_alpha in _switches(cliques, labels, alpha):
                members = cliques.members[pixels]
                switches = members + sum(map(len, unaries))
                # The switch for α is on at 1, and pays for pixels at 0. The other is its mirror.
                unaries.append(np.outer(gains, [0, 1] if for_alpha else [1, 0]))
                costs = np.zeros((len(pixels), 4))
                costs[:, 2 if for_alpha else 1] = slopes[members]
                terms.append((np.stack([switches, pixels], axis=1), costs))
        chosen = minimise(np.vstack(unaries), *map(np.vstack, zip(*terms)))
        return np.where(chosen[: len(labels)], alpha, labels)

    def solve(self) -> np.ndarray:
        """Expands every label, likeliest first, then again those that are left.

        It goes on while any single pixel could gain, so that each one's label is its best.
        """
        labels = self.unary.argmin(axis=1)
        order = np.argsort(self.unary.sum(axis=0))
        for alpha in order:
            labels = self.expand(labels, alpha)
        for alpha in order[np.isin(order, labels)]:
            labels = self.expand(labels, alpha)
        for _ in range(_MAX_LAST_MOVES):
            gains = -self.local_energies(labels).min(axis=0)
            if gains.max() < 1e-9:
                break
            labels = self.expand(labels, int(gains.argmax()))
        return labels


def _switches(
    cliques: Cliques, labels: np.ndarray, alpha: int
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray, bool]]:
    """After a move only α or the now dominant label can hold a clique under its cap, never both.

    So each gets one extra variable: what it saves, the pixels that can spoil that, and their cost.
    """
    costs, slopes, ceiling = cliques.uncapped_costs(labels), cliques.slopes, cliques.ceiling[:, 0]
    costs[:, alpha] = np.inf
    dominant, rows = costs.argmin(axis=1), np.arange(len(costs))
    kept = np.minimum(costs[rows, dominant] - ceiling, 0)
    holding = np.flatnonzero((labels == dominant[cliques.members]) & (kept < 0)[cliques.members])
    return [
        (
            cliques.gamma[:, alpha] - ceiling,
            np.flatnonzero(labels != alpha),
            slopes[:, alpha],
            True,
        ),
        (kept, holding, slopes[rows, dominant], False),
    ]
