"""The pixel step's fitted parts, and how they are kept as arrays."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from superdb.methods.exemplar.pixels.network import Network

PATCH_SHARPNESS = 6.0  # until held-out pixels say otherwise; from validation photos
SCORE_GAIN = 4.0  # brings patch scores to the size of the other inputs
_COMPONENTS = 48


@dataclass(frozen=True)
class Scaling:
    """Turns filter responses and tokens into inputs of about unit size."""

    centres: np.ndarray  # of each filter
    gains: np.ndarray
    token_mean: np.ndarray
    token_axes: np.ndarray  # (width, components): whitened principal axes

    @classmethod
    def fit(cls, responses: np.ndarray, tokens: np.ndarray) -> "Scaling":
        centres, mean = np.median(responses, axis=0), tokens.mean(axis=0)
        spreads = np.abs(responses - centres).mean(axis=0)
        gains = np.where(spreads > 1e-7, 1 / np.maximum(spreads, 1e-7), 0)
        variances, axes = np.linalg.eigh((tokens - mean).T @ (tokens - mean) / len(tokens))
        axes = axes[:, -_COMPONENTS:] / np.sqrt(np.maximum(variances[-_COMPONENTS:], 1e-5))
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

    def project(self, tokens: np.ndarray) -> np.ndarray:
        flat = tokens.reshape(-1, tokens.shape[-1]) @ self.token_axes
        return (flat - self.token_mean @ self.token_axes).reshape(*tokens.shape[:-1], -1)


@dataclass(frozen=True)
class Choices:
    """What the collection chose by leaving its own images out. `info` shows it."""

    refines: bool = False  # whether the network has the last word
    token_trust: float = 1.0  # 0 leaves the network only its filters
    patch_weight: float = 0.0  # of the patch scores, added to the network's logits
    sharpness: float = 1.0  # the inverse temperature of the logits
    patch_sharpness: float = PATCH_SHARPNESS  # and of the patch scores alone
    from_strokes: bool = False
    # By class, in the model's order. An IoU is None where nothing could be left out to test it.
    offsets: list[float] = field(default_factory=list)
    class_weights: list[float] = field(default_factory=list)  # 1 is as often as it occurs
    iou: list[float | None] = field(default_factory=list)
    tested_images: list[int] = field(default_factory=list)
    gain: float = 0.0  # in mean IoU, over the patch scores alone
    images: int = 0  # that it was fitted on


@dataclass(frozen=True)
class PixelModel:
    """A network's inputs are filters, then token components, then a patch score for each class."""

    classes: np.ndarray
    scaling: Scaling
    network: Network
    rim_network: Network | None
    choices: Choices
    # A few training pixels, which keep a preview from forgetting the stored images.
    rehearsal_inputs: np.ndarray
    rehearsal_labels: np.ndarray  # places in `classes`

    @cached_property
    def digest(self) -> str:
        arrays = (each.tobytes() for each in self.as_arrays().values())
        return hashlib.sha256(b"".join([repr(self.choices).encode(), *arrays])).hexdigest()

    def as_arrays(self) -> dict[str, Any]:
        networks = {"network": self.network, "rim_network": self.rim_network or Network([])}
        return {
            "classes": self.classes,
            "rehearsal_inputs": self.rehearsal_inputs.astype(np.float16),
            "rehearsal_labels": self.rehearsal_labels,
            **vars(self.scaling),
            **{
                f"{name}_{number}": layer
                for name, network in networks.items()
                for number, layer in enumerate(network.layers)
            },
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], choices: Choices) -> "PixelModel":
        def layers(name: str) -> list[np.ndarray]:
            return [arrays[key] for key in sorted(arrays) if key.startswith(name)]

        rims = layers("rim_network")
        return cls(
            arrays["classes"],
            Scaling(*(arrays[name] for name in Scaling.__dataclass_fields__)),
            Network(layers("network")),
            Network(rims) if rims else None,
            choices,
            arrays["rehearsal_inputs"],
            arrays["rehearsal_labels"],
        )
