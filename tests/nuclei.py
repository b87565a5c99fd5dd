"""Drawn nuclei that touch."""

import cv2
import numpy as np
from PIL import Image


def nuclei(seed):
    """Eight of one area, in pairs. Two pairs are halves of a disc, parted by a faint line."""
    random = np.random.default_rng(seed)
    numbers, seams = np.zeros((96, 96), np.uint16), np.zeros((96, 96), bool)
    for pair, centre in enumerate([(24, 24), (24, 72), (72, 24), (72, 72)]):
        angle = random.uniform(0, np.pi)
        axis = np.array([np.cos(angle), np.sin(angle)])
        offsets = np.dstack(np.mgrid[:96, :96][::-1]) - centre
        disc, along = np.hypot(*offsets.T).T < 9 * 2**0.5, offsets @ axis
        if pair % 2:
            numbers[disc] = 2 * pair + 1 + (along[disc] > 0)
            seams |= disc & (abs(along) < 1)
        for side in () if pair % 2 else (0, 1):
            place = centre + (16 * side - 8) * axis
            cv2.circle(numbers, place.round().astype(int), 9, 2 * pair + side + 1, -1)
    pixels = cv2.GaussianBlur(30 + 150.0 * (numbers > 0) - 50 * seams, (0, 0), 0.7)
    return (pixels + random.normal(0, 4, pixels.shape)).astype(np.uint8), numbers


def write_nuclei(folder, seeds, change=lambda pixels, _seed: pixels):
    for seed in seeds:
        pixels, numbers = nuclei(seed)
        for kind, values in (("images", change(pixels, seed)), ("instances", numbers)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(values).save(folder / kind / f"{seed}.png")
    return folder
