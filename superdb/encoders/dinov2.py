"""Patch tokens from a frozen DINOv2, on ONNX Runtime."""

import logging
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import cache, lru_cache

import cv2
import numpy as np
import onnxruntime
from onnxruntime.datasets import get_example
from PIL import Image

from superdb.encoders.patches import token_tiles
from superdb.vision.resizing import resize
from superdb.vision.vectors import normalise

log = logging.getLogger("superdb")

_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32) * 255
GPU = "CUDAExecutionProvider"


@cache
def gpu_available() -> bool:
    """The GPU package lists CUDA even with no device or no libraries, so a tiny model tries it."""
    if GPU not in onnxruntime.get_available_providers():
        return False
    with redirect_stdout(sys.stderr):  # ONNX Runtime prints its complaints among our results
        onnxruntime.preload_dlls()  # finds a CUDA that pip installed
        trial = onnxruntime.InferenceSession(get_example("sigmoid.onnx"), providers=[GPU])
    if not (works := GPU in trial.get_providers()):
        log.warning("CUDA didn't start, so the encoder runs on the processor.")
    return works


class Dinov2:
    """An `Encoder`, from the arrays of `dinov2_graph.converted`."""

    def __init__(self, arrays: Mapping[str, np.ndarray], threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Idle threads would otherwise spin on the cores that PostgreSQL needs next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.enable_mem_pattern = False  # it keeps a plan, and its memory, for every shape
        providers = [GPU] * gpu_available() + ["CPUExecutionProvider"]
        graph = arrays["graph"].tobytes()
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        self.patch = int(arrays["patch"])
        self._grid = arrays["positions"]  # (g, g, d)
        self._antialias = bool(arrays["antialias"])
        self._positions = lru_cache(maxsize=16)(self._resized_positions)

    def _resized_positions(self, rows: int, columns: int) -> np.ndarray:
        """PyTorch's cubic kernel is Pillow's with antialiasing, and OpenCV's without."""
        size = columns, rows
        if self._antialias:
            planes = map(Image.fromarray, self._grid.transpose(2, 0, 1))
            parts = [np.asarray(plane.resize(size, Image.Resampling.BICUBIC)) for plane in planes]
        else:
            planes_at_once = np.split(self._grid, self._grid.shape[2] // 64, axis=2)
            parts = [
                cv2.resize(each, size, interpolation=cv2.INTER_CUBIC) for each in planes_at_once
            ]
        return np.dstack(parts).reshape(1, rows * columns, -1)

    def layers(self, image: np.ndarray, rows: int, columns: int) -> np.ndarray:
        patches = self._patches(image, rows, columns)
        tokens = np.empty((2, rows, columns, self._grid.shape[2]), np.float32)
        for tile in token_tiles((rows, columns)):
            tokens[:, *tile.core] = self._encode(patches[tile.seen])[:, *tile.inner]
        return tokens

    def middle(self, image: np.ndarray, rows: int, columns: int) -> np.ndarray:
        return self._encode(self._patches(image, rows, columns), False)[0]

    def _patches(self, image: np.ndarray, rows: int, columns: int) -> np.ndarray:
        pixels = resize(image, (rows * self.patch, columns * self.patch))
        return pixels.reshape(rows, self.patch, columns, self.patch, 3).transpose(0, 2, 4, 1, 3)

    def _encode(self, patches: np.ndarray, with_last: bool = True) -> np.ndarray:
        rows, columns = patches.shape[:2]
        patches = patches.reshape(1, rows * columns, -1).astype(np.float32)
        patches -= np.repeat(_MEAN, self.patch**2)
        patches /= np.repeat(_SPREAD, self.patch**2)
        inputs = {"patches": patches, "positions": self._positions(rows, columns)}
        last, middle = self._session.run(
            None, inputs | {"kept": np.array([2**31 if with_last else 1])}
        )
        tokens = np.concatenate([last, middle]) if with_last else middle
        return normalise(tokens[:, -rows * columns :]).reshape(len(tokens), rows, columns, -1)
