"""QuickShift (Vedaldi and Soatto, 2008), with the meanings that VLFeat gives σ and τ.

scikit-image's looks for a pixel's parent only within 3σ, which can't make HSN's segmentation C.
"""

import numpy as np

from superdb.core.compiling import compiled
from superdb.vision.superpixels import renumber


@compiled(fastmath=True)
def _density(colours: np.ndarray, sigma: float) -> np.ndarray:
    _, height, width = colours.shape
    reach, scale = int(np.ceil(3 * sigma)), np.float32(1 / (2 * sigma**2 * 64))
    density = np.zeros((height, width), np.float32)
    for y in range(height):
        for other in range(max(y - reach, 0), min(y + reach + 1, height)):
            for dx in range(-min(reach, width - 1), min(reach, width - 1) + 1):
                start, stop = max(-dx, 0), min(width - dx, width)
                offset = np.float32((other - y) ** 2 + dx**2)
                sums = density[y, start:stop]
                l0, a0, b0 = colours[0, y, start:], colours[1, y, start:], colours[2, y, start:]
                l1 = colours[0, other, start + dx :]
                a1, b1 = colours[1, other, start + dx :], colours[2, other, start + dx :]
                for i in range(stop - start):
                    squared = (
                        offset + (l0[i] - l1[i]) ** 2 + (a0[i] - a1[i]) ** 2 + (b0[i] - b1[i]) ** 2
                    )
                    # (1 − t/64)^64 is close to exp(−t), and unlike it compiles to vector code.
                    sums[i] += max(np.float32(1) - squared * scale, np.float32(0.5)) ** 64
    return density


@compiled(fastmath=True)
def _parents(colours: np.ndarray, density: np.ndarray, tau: float) -> np.ndarray:
    """Each pixel's nearest pixel of higher density within τ, or itself."""
    _, height, width = colours.shape
    reach = int(np.ceil(tau))
    parents = np.arange(height * width)
    for y in range(height):
        for x in range(width):
            least = tau**2
            for v in range(max(y - reach, 0), min(y + reach + 1, height)):
                if (v - y) ** 2 > least:
                    continue
                for u in range(max(x - reach, 0), min(x + reach + 1, width)):
                    squared = float((v - y) ** 2 + (u - x) ** 2)
                    if squared <= least and density[v, u] > density[y, x]:
                        for channel in range(3):
                            squared += (colours[channel, y, x] - colours[channel, v, u]) ** 2
                        if squared <= least:
                            least, parents[y * width + x] = squared, v * width + u
    return parents


def quickshift(colours: np.ndarray, sigma: float, tau: float) -> np.ndarray:
    """Superpixels of (H, W, 3) colours that are already scaled against distances in pixels."""
    planes = np.ascontiguousarray(colours.transpose(2, 0, 1), np.float32)
    ties = np.random.default_rng(0).random(planes.shape[1:]) * 1e-5
    parents = _parents(planes, _density(planes, float(sigma)) + ties, float(tau))
    while not np.array_equal(roots := parents[parents], parents):
        parents = roots
    return renumber(parents.reshape(planes.shape[1:]))
