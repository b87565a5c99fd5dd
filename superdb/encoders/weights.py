"""Finds an encoder's weights, and turns them once into a graph in the user's cache."""

import hashlib
import json
import logging
import os
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from superdb.core.cache_folder import cache_folder
from superdb.core.errors import SuperdbError
from superdb.encoders.dinov2 import Encoder, gpu_available

log = logging.getLogger("superdb")

DEFAULT_ENCODER = "facebook/dinov2-small"
FILES = ("config.json", "model.safetensors")
_GRAPH_VERSION = 2
_loading = threading.Lock()


@dataclass(frozen=True)
class Checkpoint:
    """What a build records of its encoder. The digest alone decides whether two are the same."""

    source: str  # a name on the model hub, or a folder
    revision: str | None
    sha256: str
    width: int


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
    )
}


def identify(source: str) -> Checkpoint:
    """The checkpoint of `--encoder SOURCE`."""
    if source in PINNED:
        return PINNED[source]
    folder = Path(source).resolve()
    if not all((folder / name).is_file() for name in FILES):
        raise SuperdbError(
            f"{source}: not an encoder. Name {' or '.join(PINNED)}, "
            f"or a folder that holds a DINOv2 model's {' and '.join(FILES)}."
        )
    config = json.loads((folder / FILES[0]).read_bytes())
    if config.get("model_type") != "dinov2" or config.get("use_swiglu_ffn"):
        raise SuperdbError(f"{source}: only DINOv2 small, base and large work as encoders.")
    with (folder / FILES[1]).open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256").hexdigest()
    return Checkpoint(str(folder), None, digest, config["hidden_size"])


def weights_folder(checkpoint: Checkpoint) -> Path:
    """A folder with the checkpoint's weights, downloaded unless the user names one."""
    folder = os.environ.get("SUPERDB_ENCODER_DIR") or (
        checkpoint.source if checkpoint.revision is None else _download(checkpoint)
    )
    if identify(str(Path(folder).resolve())).sha256 != checkpoint.sha256:
        raise SuperdbError(
            f"{folder}: these are not the weights of {checkpoint.source}, which this "
            "collection uses. Set SUPERDB_ENCODER_DIR to a folder with those, or change encoders "
            "with `superdb build exemplars --encoder FOLDER`."
        )
    return Path(folder)


def _download(checkpoint: Checkpoint) -> Path:
    from huggingface_hub import hf_hub_download

    log.info("Fetching the encoder %s (once).", checkpoint.source)
    try:
        paths = [  # the model is public, and an expired token would be refused
            hf_hub_download(checkpoint.source, name, revision=checkpoint.revision, token=False)
            for name in FILES
        ]
    except Exception as error:  # the hub's client raises its own, its transport's and the OS's
        raise SuperdbError(
            f"Can't download the encoder ({type(error).__name__}). Connect to the network, or "
            f"get {' and '.join(FILES)} from "
            f"https://huggingface.co/{checkpoint.source}/tree/{checkpoint.revision} "
            "and set SUPERDB_ENCODER_DIR to their folder. The thesis's method needs no encoder: "
            "ingest with `--build slico100` and parse with `--method crf`."
        ) from error
    return Path(paths[0]).parent


def prepare(checkpoint: Checkpoint) -> tuple[Path, Path]:
    """The cached graph and position embeddings, made if they are missing."""
    quantise = not gpu_available()  # the 8-bit operator runs on processors only
    name = f"dinov2-{checkpoint.sha256[:16]}-{'int8' if quantise else 'float'}-{_GRAPH_VERSION}"
    graph, positions, lock = (cache_folder() / f"{name}.{end}" for end in ("onnx", "npy", "lock"))
    if graph.exists() and positions.exists():
        return graph, positions
    with FileLock(lock):
        if not (graph.exists() and positions.exists()):
            from safetensors.numpy import load_file

            from superdb.encoders.dinov2_graph import dinov2_graph

            folder = weights_folder(checkpoint)
            weights = {k: v.astype(np.float32) for k, v in load_file(folder / FILES[1]).items()}
            grid = weights["embeddings.position_embeddings"][0, 1:]
            np.save(positions, grid.reshape(round(len(grid) ** 0.5), -1, checkpoint.width))
            partial = graph.with_suffix(".partial")
            config = json.loads((folder / FILES[0]).read_bytes())
            partial.write_bytes(dinov2_graph(weights, config, quantise))
            partial.replace(graph)
    return graph, positions


def load_encoder(checkpoint: Checkpoint, threads: int) -> Encoder:
    with _loading:  # or each of a pool's threads would load a copy
        return _load(checkpoint, threads)


@cache
def _load(checkpoint: Checkpoint, threads: int) -> Encoder:
    graph, positions = prepare(checkpoint)
    return Encoder(graph, np.load(positions), threads)
