"""The first step: an image's tokens, at the detail that its build chose."""

import numpy as np

from superdb.encoders import patches, weights
from superdb.encoders.protocol import Checkpoint, Encoder
from superdb.methods.base import Parameters
from superdb.methods.exemplar.settings import check_detail
from superdb.store.builds import Build

_MAX_PATCHES = 2 * patches.BUDGET * patches.MAX_DETAIL**2
_LEAST_PATCH_SIDE = 8  # pixels; the filters see whatever is finer


def tokens_of(
    image: np.ndarray, build: Build, threads: int, detail: float = 0, patch_side: float = 0
) -> np.ndarray:
    """(rows, columns, width), at the build's detail, or the given one, or the given patch size."""
    if patch_side:
        side = max(patch_side, (image.shape[0] * image.shape[1] / _MAX_PATCHES) ** 0.5)
        grid = max(round(image.shape[0] / side), 1), max(round(image.shape[1] / side), 1)
    else:
        detail = check_detail(detail) or detail_for(image.shape, build.parameters)
        grid = patches.patch_grid(image.shape, detail)
    return encoder_of(build.parameters, threads).tokens(image, *grid)


def encoder_of(parameters: Parameters, threads: int) -> Encoder:
    return weights.load_encoder(Checkpoint(**parameters["encoder"]), threads)


def detail_for(shape: tuple[int, ...], parameters: Parameters) -> int:
    """Small objects ask for no more detail than the image has. Held-out scores may ask for more,
    since the encoder sees thin things better when they are somewhat enlarged."""
    finest = int((shape[0] * shape[1] / patches.BUDGET) ** 0.5 / _LEAST_PATCH_SIDE)
    earned = min(parameters.get("earned_detail", 1), finest)
    needed = min(parameters["needed_detail"], patches.useful_detail(shape))
    return parameters["detail"] or max(needed, earned)
