"""Takes a few tokens from the transformers model, for the test of superdb's ONNX graph.

Run it with `uv run --with torch --with transformers python tests/data/make_reference_tokens.py`.
"""

from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

ROWS, COLUMNS, EVERY = 16, 23, 16


def reference_image():
    photo = Image.open(files("skimage") / "data" / "motorcycle_left.png")
    return np.asarray(photo)[100 : 100 + ROWS * 14, 200 : 200 + COLUMNS * 14]


if __name__ == "__main__":
    import torch
    from transformers import Dinov2Model

    from superdb.encoders.weights import DEFAULT_ENCODER, PINNED

    model = Dinov2Model.from_pretrained(DEFAULT_ENCODER, revision=PINNED[DEFAULT_ENCODER].revision)
    pixels = (reference_image() / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        output = model(torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32))
    tokens = torch.nn.functional.normalize(output.last_hidden_state[0, 1::EVERY], dim=1)
    np.save(Path(__file__).with_name("reference_tokens.npy"), tokens.numpy().astype(np.float16))
