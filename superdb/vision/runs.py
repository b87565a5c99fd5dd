"""Runs of equal labels, which are far fewer than pixels."""

import numpy as np


def run_lengths(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lengths and values, in reading order. A run goes on past the end of a row."""
    flat = labels.ravel()
    starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]
    return np.diff(starts, append=flat.size), flat[starts]


def row_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts, as indices into the flattened labels, and lengths. A run ends with its row."""
    opens = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=opens[:, 1:])
    starts = np.flatnonzero(opens)
    return starts, np.diff(starts, append=labels.size)
