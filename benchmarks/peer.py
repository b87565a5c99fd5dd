# /// script
# requires-python = "==3.13.*"
# dependencies = ["numpy", "pillow", "scann>=1.4", "torch>=2.5", "transformers>=4.45"]
# ///
"""The peer: dense nearest-neighbour retrieval as in Hummingbird (Balažević et al., 2023).

The settings are those of its open implementation. It is spared that one's augmented epochs, and
trains its index on a sample. ScaNN has no build for superdb's Python, so this is a program apart.
It takes `ingest INDEX SAMPLES`, `parse INDEX OUT PHOTO…` or `serve INDEX`.
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import scann
import torch
from PIL import Image
from torch.nn import functional
from transformers import Dinov2Model

SIDE, PATCH, NEIGHBOURS, TEMPERATURE = 504, 14, 30, 0.02
GRID = SIDE // PATCH


class Peer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Twice as fast where the processor has it, with all but the same tokens.
        precision = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        self.model = Dinov2Model.from_pretrained("facebook/dinov2-small", dtype=precision).eval()

    @torch.inference_mode()
    def tokens(self, images: Sequence[np.ndarray]) -> np.ndarray:
        small = [Image.fromarray(i).resize((SIDE, SIDE), Image.Resampling.BILINEAR) for i in images]
        pixels = torch.from_numpy(np.stack(small)) / 255
        pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor(
            [0.229, 0.224, 0.225]
        )
        tokens = self.model(pixels.permute(0, 3, 1, 2)).last_hidden_state[:, 1:].float()
        return functional.normalize(tokens, dim=2).flatten(0, 1).numpy()

    def ingest(
        self, samples: Iterable[tuple[np.ndarray, np.ndarray]], count: int, classes: int
    ) -> None:
        """Every patch with a labelled pixel, and the share that each class has of it."""
        keys, shares, filled = np.empty((count * GRID**2, 384), np.float32), [], 0
        patch_of = np.arange(SIDE)[:, None] // PATCH * GRID + np.arange(SIDE) // PATCH
        for image, mask in samples:
            small = np.asarray(Image.fromarray(mask).resize((SIDE, SIDE), Image.Resampling.NEAREST))
            codes = (patch_of * classes + small)[small < classes]
            counts = np.bincount(codes, minlength=GRID**2 * classes).reshape(-1, classes)
            counts = counts[(labelled := counts.any(axis=1))]
            keys[filled : filled + len(counts)] = self.tokens([image])[labelled]
            shares.append((counts / counts.sum(axis=1, keepdims=True)).astype(np.float16))
            filled += len(counts)
        builder = scann.scann_ops_pybind.builder(keys[:filled], NEIGHBOURS, "dot_product")
        builder = builder.tree(512, 32, training_sample_size=100_000)
        index = builder.score_ah(4, anisotropic_quantization_threshold=0.2).reorder(120).build()
        self.folder.mkdir(exist_ok=True)
        index.serialize(str(self.folder))
        np.save(self.folder / "shares.npy", np.concatenate(shares))

    def load(self) -> Self:
        self.index = scann.scann_ops_pybind.load_searcher(str(self.folder))
        self.index.set_num_threads(torch.get_num_threads())
        self.shares = np.load(self.folder / "shares.npy", mmap_mode="r")
        return self

    @torch.inference_mode()
    def parse(self, *paths: Path) -> list[np.ndarray]:
        images = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
        found, likeness = self.index.search_batched_parallel(self.tokens(images))
        weights = torch.softmax(torch.from_numpy(likeness) / TEMPERATURE, dim=1)
        scores = weights[:, None] @ torch.from_numpy(self.shares[found]).float()
        grids = scores.reshape(len(images), 1, GRID, GRID, -1).permute(0, 1, 4, 2, 3)
        return [
            functional.interpolate(grid, image.shape[:2], mode="bilinear")[0].max(dim=0)[1].numpy()
            for grid, image in zip(grids, images)
        ]


def ingest(index: Path, samples: Path) -> None:
    """From a folder of arrays, in each of which `classes` is their number."""
    files = sorted(samples.iterdir())
    training = ((each["image"], each["mask"]) for each in map(np.load, files))
    Peer(index).ingest(training, len(files), int(np.load(files[0])["classes"]))


def serve(index: Path) -> None:
    """Parses the photo that each line names, and answers with an empty one."""
    peer = Peer(index).load()
    for line in sys.stdin:
        peer.parse(Path(line.strip()))
        print(flush=True)


def parse(index: Path, out: Path, *photos: Path) -> None:
    peer = Peer(index).load()
    out.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        Image.fromarray(peer.parse(photo)[0].astype(np.uint8)).save(
            out / f"{photo.stem}.labels.png"
        )


if __name__ == "__main__":
    {"ingest": ingest, "parse": parse, "serve": serve}[sys.argv[1]](*map(Path, sys.argv[2:]))
