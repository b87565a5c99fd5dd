import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from data.make_reference_tokens import COLUMNS, EVERY, ROWS, reference_image
from safetensors.numpy import load_file

from superdb import SuperdbError
from superdb.core.cache_folder import cache_folder
from superdb.encoders import weights as encoder_weights
from superdb.encoders.dinov2 import Dinov2
from superdb.encoders.dinov2_graph import converted

SMALL = encoder_weights.PINNED[encoder_weights.DEFAULT_ENCODER]


def likeness_to_reference(encoder):
    tokens = encoder.layers(reference_image(), ROWS, COLUMNS)[0].reshape(ROWS * COLUMNS, -1)
    reference = np.load(Path(__file__).parents[1] / "data" / "reference_tokens.npy")
    return (tokens[::EVERY] * reference).sum(axis=1)


def test_the_float_graph_gives_the_tokens_of_transformers():
    folder = encoder_weights.weights_folder(SMALL)
    config = json.loads((folder / "config.json").read_text())
    encoder = Dinov2(converted(load_file(folder / "model.safetensors"), config, quantise=False), 1)
    assert likeness_to_reference(encoder).min() > 0.9995


def test_the_8_bit_graph_stays_close_to_them():
    assert likeness_to_reference(encoder_weights.load_encoder(SMALL, 1)).mean() > 0.99


def test_the_runtime_keeps_no_telemetry(tmp_path):
    """Left to itself, it writes a device id and a queue of events into the user's cache."""
    code = "from superdb.encoders.weights import *; load_encoder(PINNED[DEFAULT_ENCODER], 1)"
    encoder_weights.prepare(SMALL)
    bare = {"HOME": str(tmp_path), "PATH": os.environ["PATH"], "SUPERDB_CACHE": str(cache_folder())}
    subprocess.run([sys.executable, "-c", code], env=bare, check=True)
    assert not list(tmp_path.iterdir())


def test_a_folder_with_the_same_weights_is_the_same_encoder():
    checkpoint = encoder_weights.identify(str(encoder_weights.weights_folder(SMALL)))
    assert (checkpoint.sha256, checkpoint.width) == (SMALL.sha256, 384)


def test_other_weights_are_never_taken_for_the_builds_own(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "dinov2", "hidden_size": 384}')
    (tmp_path / "model.safetensors").write_bytes(b"other")
    monkeypatch.setenv("SUPERDB_ENCODER_DIR", str(tmp_path))
    with pytest.raises(SuperdbError, match="not the weights of facebook/dinov2-small"):
        encoder_weights.weights_folder(SMALL)
