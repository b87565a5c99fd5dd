"""Oliva and Torralba's GIST: Gabor energy at 3 scales (8, 8 and 4 angles) on a 4×4 grid."""

from functools import cache

import numpy as np
from scipy import fft

_ORIENTATIONS = (8, 8, 4)


@cache
def _gabor_spectra(side: int) -> np.ndarray:
    fy, fx = np.meshgrid(fft.fftfreq(side), fft.fftfreq(side), indexing="ij")
    radius, angle = np.hypot(fx, fy), np.arctan2(fy, fx)
    spectra = []
    for scale, count in enumerate(_ORIENTATIONS):
        centre = 0.3 / 1.85**scale
        for turn in np.arange(count) * np.pi / count:
            away = (angle + turn + np.pi) % (2 * np.pi) - np.pi
            spectra.append(
                np.exp(-3.5 * (radius / centre - 1) ** 2 - np.pi * count**2 / 32 * away**2)
            )
    return np.array(spectra, np.float32)


def _even_out(planes: np.ndarray) -> np.ndarray:
    """Removes slow changes of brightness, then divides by local contrast."""
    side = planes.shape[-1]
    cycles = np.hypot(*np.meshgrid(fft.rfftfreq(side), fft.fftfreq(side))) * side
    low_pass = (0.5 ** ((cycles / min(4, side / 8)) ** 2)).astype(np.float32)

    def blur(values: np.ndarray) -> np.ndarray:
        return fft.irfft2(fft.rfft2(values) * low_pass, (side, side))

    detail = np.log1p(planes)
    detail -= blur(detail)
    return detail / (0.2 + np.sqrt(np.abs(blur(detail**2))))


def gist(planes: np.ndarray) -> np.ndarray:
    """(n, 320) from n square float32 planes in 0..255, whose side is a multiple of 8."""
    inner = planes.shape[-1]
    margin = inner // 8  # keeps opposite edges from meeting in the Fourier transform
    padded = np.pad(planes, ((0, 0), (margin, margin), (margin, margin)), mode="symmetric")
    spectra = fft.fft2(_even_out(padded))
    pool = np.zeros((4, padded.shape[-1]), np.float32)
    pool[:, margin:-margin] = np.repeat(np.eye(4), inner // 4, axis=1) / (inner // 4)
    energies = [
        pool @ np.abs(fft.ifft2(spectra * gabor, overwrite_x=True)) @ pool.T
        for gabor in _gabor_spectra(padded.shape[-1])
    ]
    return np.stack(energies, axis=1).reshape(len(planes), -1)
