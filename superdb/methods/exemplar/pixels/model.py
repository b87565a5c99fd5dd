"""The pixel step's fitted parts, and how they are kept as arrays."""

import hashlib
import threading
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from superdb.methods.exemplar.looks.usual import Usual
from superdb.methods.exemplar.pixels.correction import Correction
from superdb.methods.exemplar.pixels.network import Network

PATCH_SHARPNESS = 6.0  # until held-out pixels say otherwise; from validation photos
SCORE_GAIN = 4.0  # brings patch scores to the size of the other inputs
COMPONENTS = 48  # of each layer of tokens


@cached(LRUCache(2), lambda tokens: zlib.crc32(tokens.tobytes()), threading.Lock())
def _principal_axes(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the mean. Each stroke on an image asks for the same ones."""
    mean = tokens.mean(axis=0)
    centred = np.ascontiguousarray((tokens - mean).swapaxes(0, 1))
    variances, axes = np.linalg.eigh(centred.swapaxes(1, 2) @ centred / len(tokens))
    return mean, (axes / np.sqrt(np.maximum(variances, 1e-5))[:, None])[..., -COMPONENTS:]


@dataclass(frozen=True)
class Scaling:
    """Turns filter responses and tokens into inputs of about unit size."""

    centres: np.ndarray  # of each filter
    gains: np.ndarray
    token_mean: np.ndarray
    token_axes: np.ndarray  # (layers, width, components): whitened principal axes

    @classmethod
    def fit(cls, responses: np.ndarray, tokens: np.ndarray) -> Scaling:
        """Of (pixels, filters) and (patches, layers, width)."""
        centres, (mean, axes) = np.median(responses, axis=0), _principal_axes(tokens)
        spreads = np.abs(responses - centres).mean(axis=0)
        gains = np.where(spreads > 1e-7, 1 / np.maximum(spreads, 1e-7), 0)
        return cls(*(each.astype(np.float32) for each in (centres, gains, mean, axes)))

    def squash(self, responses: np.ndarray, first: int = 0) -> np.ndarray:
        """Of (filters, pixels), from the filter `first` on. Far values grow as a square root."""
        chosen = np.s_[first : first + len(responses), None]
        inputs = responses - self.centres[chosen]
        inputs *= self.gains[chosen]
        root = np.abs(inputs)
        root += 1
        inputs /= np.sqrt(root, out=root)
        return inputs

    def project(self, layers: np.ndarray) -> np.ndarray:
        """(rows, columns, components), of each layer in turn."""
        flat = layers.reshape(len(layers), -1, layers.shape[3]) - self.token_mean[:, None]
        return np.hstack(list(flat @ self.token_axes)).reshape(*layers.shape[1:3], -1)


@dataclass(frozen=True)
class Blend:
    """The last step: from the network's logits and the patch scores to the classes' log odds."""

    network_weight: float
    patch_weight: float
    offsets: list[float]  # by class

    def of(self, logits: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Classes lie along the last axis."""
        return (
            self.network_weight * logits
            + self.patch_weight * scores
            + np.array(self.offsets, np.float32)
        )


@dataclass(frozen=True)
class Choices:
    """What the collection found by leaving its own images out. `info` shows it."""

    refines: bool  # whether the network has a say
    from_strokes: bool  # alone
    # By class, in the model's order. An IoU is None where nothing could be left out to test it.
    iou: list[float | None] = field(default_factory=list)
    tested_images: list[int] = field(default_factory=list)
    images: int = 0  # that it was fitted on
    gain: float = 0.0  # in mean IoU, over the patch scores alone


@dataclass(frozen=True)
class PixelModel:
    """A network's inputs are filters, then token components, then a patch score for each class."""

    classes: np.ndarray  # of the masks
    scaling: Scaling
    network: Network
    rim_network: Network | None
    blend: Blend
    choices: Choices
    usual: Usual | None = None  # None until an image is stored
    # The inputs of some pixels of the masks, which strokes should leave as they are.
    rehearsal: np.ndarray = field(default_factory=lambda: np.zeros(0))
    correction: Correction | None = None

    @property
    def all_classes(self) -> list[int]:
        return (self.correction or self).classes.tolist()

    def odds(self, inputs: np.ndarray) -> np.ndarray:
        """(pixels, classes), by the masks alone."""
        scores = inputs[:, -len(self.classes) :] / SCORE_GAIN
        return self.blend.of(self.network.logits(inputs), scores)

    @property
    def summary(self) -> dict[str, Any]:
        """As JSON, all that `as_arrays` leaves out."""
        return {
            "classes": self.classes.tolist(),
            "blend": asdict(self.blend),
            **asdict(self.choices),
        }

    @cached_property
    def digest(self) -> str:
        arrays = (each.tobytes() for each in self.as_arrays(False).values())
        return hashlib.sha256(b"".join([repr(self.summary).encode(), *arrays])).hexdigest()

    def as_arrays(self, with_rehearsal: bool) -> dict[str, np.ndarray]:
        networks = {"network": self.network, "rim_network": self.rim_network or Network([])}
        layers = {f"{k}_{n}": each for k in networks for n, each in enumerate(networks[k].layers)}
        rehearsal = {"rehearsal": self.rehearsal} if with_rehearsal else {}
        strokes = vars(self.correction) if self.correction else {}
        layers |= {f"stroke_{name}": each for name, each in strokes.items()}
        usual = self.usual.as_arrays() if self.usual else {}
        return vars(self.scaling) | usual | layers | rehearsal

    @classmethod
    def of(cls, summary: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> PixelModel:
        network, rims = (
            Network([arrays[key] for key in sorted(arrays) if key.startswith(name)])
            for name in ("network", "rim_network")
        )
        names = (f"stroke_{each.name}" for each in fields(Correction))
        strokes = [arrays[name] for name in names if name in arrays]
        return cls(
            np.array(summary["classes"], int),
            Scaling(*(arrays[each.name] for each in fields(Scaling))),
            network,
            rims if rims.layers else None,
            Blend(**summary["blend"]),
            Choices(*(summary[each.name] for each in fields(Choices))),
            Usual.of(arrays),
            arrays.get("rehearsal", np.zeros(0)),
            Correction(*strokes) if strokes else None,
        )
