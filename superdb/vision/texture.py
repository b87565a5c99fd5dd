"""Dense texture descriptors: the root filter set and SIFT (thesis, section 3.2)."""

from functools import lru_cache

import cv2
import numpy as np
from scipy import fft

from superdb.vision.vectors import nearest

_MARGIN = 24  # the filters are 49 pixels wide


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)


def root_filter_set() -> np.ndarray:
    """(38, 49, 49): edges and bars at 3 scales and 6 angles, a Gaussian and its Laplacian."""
    y, x = np.mgrid[-_MARGIN : _MARGIN + 1, -_MARGIN : _MARGIN + 1]
    filters = []
    for scale in (1, 2, 4):
        for angle in np.arange(6) * np.pi / 6:
            along = x * np.cos(angle) - y * np.sin(angle)
            across = x * np.sin(angle) + y * np.cos(angle)
            bell = np.exp(-(along**2) / (2 * (3 * scale) ** 2) - across**2 / (2 * scale**2))
            filters += [-across * bell, (across**2 - scale**2) * bell]
    bell = np.exp(-(x**2 + y**2) / (2 * 10**2))
    filters += [bell, (x**2 + y**2 - 2 * 10**2) * bell]
    bank = np.array(filters)
    bank -= bank.mean(axis=(1, 2), keepdims=True)
    return (bank / np.abs(bank).sum(axis=(1, 2), keepdims=True)).astype(np.float32)


@lru_cache(maxsize=4)
def _filter_spectra(shape: tuple[int, ...]) -> np.ndarray:
    return fft.rfft2(root_filter_set(), shape)


def filter_responses(image: np.ndarray) -> np.ndarray:
    """(H/2, W/2, 38) responses of the grey image to the root filter set, at every second pixel."""
    height, width = ((side + 1) // 2 for side in image.shape[:2])
    padded = np.pad(grey(image), _MARGIN, mode="symmetric")
    shape = tuple(2 * fft.next_fast_len((side + 1) // 2, real=True) for side in padded.shape)
    spectrum = fft.rfft2(padded, shape)
    responses = np.empty((38, height, width), np.float32)
    for response, filter_spectrum in zip(responses, _filter_spectra(shape)):
        # Averaging a spectrum's two halves gives the spectrum of every second row.
        product = spectrum * filter_spectrum
        rows = fft.ifft(product[: shape[0] // 2] + product[shape[0] // 2 :], axis=0)
        rows = fft.irfft(rows[_MARGIN:][:height], shape[1]) / 2
        response[:] = rows[:, 2 * _MARGIN :: 2][:, :width]
    # Varma and Zisserman's contrast normalisation, after Weber's law.
    lengths = np.sqrt(np.einsum("fyx,fyx->yx", responses, responses)) + 1e-6
    responses *= np.log1p(lengths / 2) / lengths
    return responses.transpose(1, 2, 0)


def dense_sift(image: np.ndarray, cell: int = 4, step: int = 2) -> np.ndarray:
    """(H/step, W/step, 128): 4×4 cells of `cell` pixels, 8 orientations, borders included."""
    pixels = cv2.GaussianBlur(grey(image), (0, 0), cell / 6)
    dy, dx = (cv2.Sobel(pixels, cv2.CV_32F, x, 1 - x, ksize=1) for x in (0, 1))
    magnitude, angle = cv2.cartToPolar(dx, dy)
    turns = angle * np.float32(4 / np.pi)
    # Each gradient is shared between the two orientations on either side of it.
    oriented = cv2.merge(
        [np.maximum(np.abs(np.abs(turns - k) - 4) - 3, 0) * magnitude for k in range(8)]
    )
    tent = 1 - np.abs(np.arange(1 - cell, cell, dtype=np.float32)) / cell
    cells = cv2.sepFilter2D(oriented, -1, tent, tent)
    before = 3 * cell // 2
    cells = np.pad(cells, ((before, 3 * cell - before),) * 2 + ((0, 0),), mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(cells, (3 * cell + 1,) * 2, axis=(0, 1))
    windows = windows[::step, ::step, :, ::cell, ::cell].transpose(0, 1, 3, 4, 2)
    descriptors = windows.reshape(*windows.shape[:2], 128)
    # The floor keeps the noise of flat areas from growing into texture.
    lengths = np.sqrt(np.einsum("yxd,yxd->yx", descriptors, descriptors)) + 2
    return np.sqrt(descriptors / lengths[..., None])  # RootSIFT


def sample_pixels(dense: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of (h, w, d) descriptors, to learn a dictionary from."""
    flat = dense.reshape(-1, dense.shape[2])
    return flat[np.random.default_rng(0).permutation(len(flat))[:count]]


def word_map(dense: np.ndarray, dictionary: np.ndarray) -> np.ndarray:
    """(h, w): the nearest word to each of (h, w, d) descriptors."""
    words = nearest(dense.reshape(-1, dense.shape[2]), dictionary)
    return words.astype(np.uint16).reshape(dense.shape[:2])
