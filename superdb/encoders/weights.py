"""Finds an encoder's weights, and turns them once into a graph in the user's cache."""

import hashlib
import json
import logging
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from superdb.core.cache_folder import cache_folder
from superdb.core.errors import SuperdbError
from superdb.core.whole_files import whole_file
from superdb.encoders.dinov2 import Dinov2, gpu_available
from superdb.encoders.protocol import Checkpoint, Encoder

log = logging.getLogger("superdb")

DEFAULT_ENCODER = "facebook/dinov2-small"
FILES = ("config.json", "model.safetensors")
_MODEL_TYPES = ("dinov2", "dinov2_with_registers")
_GRAPH_VERSION = 5
_loading = threading.Lock()

PINNED = {
    checkpoint.source: checkpoint
    for checkpoint in (
        Checkpoint(
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            384,
        ),
        Checkpoint(
            "facebook/dinov2-base",
            "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
            768,
        ),
        Checkpoint(
            "facebook/dinov2-with-registers-small",
            "0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
            "78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7",
            384,
        ),
    )
}


def identify(source: str) -> Checkpoint:
    """The checkpoint of `--encoder SOURCE`."""
    if source in PINNED:
        return PINNED[source]
    folder = Path(source).resolve()
    if not all((folder / name).is_file() for name in FILES):
        raise SuperdbError(
            f"{source}: not an encoder. Name {', '.join(PINNED)}, "
            f"or a folder that holds a DINOv2 model's {' and '.join(FILES)}."
        )
    try:
        config = json.loads((folder / FILES[0]).read_bytes())
    except ValueError as error:
        raise SuperdbError(f"{folder / FILES[0]}: damaged ({error}). Get it again.") from error
    if config.get("model_type") not in _MODEL_TYPES or config.get("use_swiglu_ffn"):
        raise SuperdbError(f"{source}: only DINOv2 small, base and large work as encoders.")
    with (folder / FILES[1]).open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256").hexdigest()
    return Checkpoint(str(folder), None, digest, config["hidden_size"])


def with_digest(sha256: str, width: int) -> Checkpoint:
    """The checkpoint that an exported segmenter names. It doesn't tell where a folder was."""
    unplaced = Checkpoint("", None, bytes.fromhex(sha256).hex(), width)
    return next((each for each in PINNED.values() if each.sha256 == sha256), unplaced)


def weights_folder(checkpoint: Checkpoint) -> Path:
    """A folder with the checkpoint's weights, downloaded unless the user names one."""
    if named := os.environ.get("SUPERDB_ENCODER_DIR"):
        return _verified(Path(named), checkpoint)
    if not checkpoint.source:
        raise SuperdbError(
            "This segmenter was made with an encoder from a folder. Set SUPERDB_ENCODER_DIR to a "
            f"copy of that folder, whose {FILES[1]} has the SHA-256 {checkpoint.sha256}."
        )
    if checkpoint.revision is None:
        return _verified(Path(checkpoint.source), checkpoint)
    from superdb.encoders.download import download

    folder = download(checkpoint, FILES)
    with suppress(SuperdbError):
        return _verified(folder, checkpoint)
    log.warning("The encoder's files in %s are damaged.", folder)
    return _verified(download(checkpoint, FILES, again=True), checkpoint)


def _verified(folder: Path, checkpoint: Checkpoint) -> Path:
    if identify(str(folder.resolve())).sha256 != checkpoint.sha256:
        raise SuperdbError(
            f"{folder}: these are not the weights of {checkpoint.source or 'its encoder'}, which "
            "this segmenter uses. Set SUPERDB_ENCODER_DIR to a folder with those, or change "
            "encoders with `superdb build exemplars --encoder FOLDER`."
        )
    return folder


def prepare(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """The encoder's arrays, from the cache. They are made again if missing or damaged."""
    quantise = not gpu_available()  # the 8-bit operator runs on processors only
    name = f"dinov2-{checkpoint.sha256[:16]}-{'int8' if quantise else 'float'}-{_GRAPH_VERSION}"
    cached = cache_folder() / f"{name}.npz"
    if arrays := _read(cached):
        return arrays
    with FileLock(cached.with_suffix(".lock")):
        if not (arrays := _read(cached)):
            arrays = _convert(weights_folder(checkpoint), quantise)
            with whole_file(cached) as unfinished:
                np.savez(unfinished, **arrays)  # type: ignore[arg-type]
    return arrays


def _read(cached: Path) -> dict[str, np.ndarray] | None:
    """A zip file has checksums, so damage is seen that would otherwise give wrong tokens."""
    try:
        with np.load(cached) as arrays:
            return dict(arrays)
    except OSError, ValueError, EOFError, BadZipFile:
        return None


def _convert(folder: Path, quantise: bool) -> dict[str, np.ndarray]:
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    from superdb.encoders.dinov2_graph import converted

    try:
        weights = {k: v.astype(np.float32) for k, v in load_file(folder / FILES[1]).items()}
    except SafetensorError as error:
        raise SuperdbError(f"{folder / FILES[1]}: damaged ({error}). Get it again.") from error
    return converted(weights, json.loads((folder / FILES[0]).read_bytes()), quantise)


def load_encoder(checkpoint: Checkpoint, threads: int) -> Encoder:
    with _loading:  # or each of a pool's threads would load a copy
        return _load(checkpoint, threads)


@cache
def _load(checkpoint: Checkpoint, threads: int) -> Encoder:
    return Dinov2(prepare(checkpoint), threads)
