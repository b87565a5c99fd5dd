"""What the pixel stage learns from: a training image, and altered copies of parts of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.geometry import Window
from superdb.core.raster import Raster
from superdb.core.samples import three_band_view
from superdb.encoders.protocol import Encoder
from superdb.methods.exemplar.looks.usual import looks_of
from superdb.methods.exemplar.patches.upsampling import guide_of
from superdb.methods.exemplar.pixels.filters import responses_at
from superdb.methods.exemplar.pixels.sampling import draw_labelled, draw_samples
from superdb.methods.scale import Scale
from superdb.vision.pixel_view import View
from superdb.vision.regions import is_strokes
from superdb.vision.resizing import resize

_SAMPLES, _SAMPLES_A_COPY = 6000, 4000
_COPY_PIXELS, _COPY_PATCHES = 320, 16  # along its side, at least
_ZOOM, _CONTRAST = 0.3, 0.25  # the most, as logarithms
_SHIFT, _TINT, _NOISE = 0.3, 0.08, 0.1  # in the image's own standard deviations
_BLUR = 1.0  # pixels, at most


def sampled(
    copy: int,
    window: Window,
    part: Annotation,
    valid: np.ndarray | None,
    strokes: bool,
    values: np.ndarray,
    layers: np.ndarray,
    rgb: np.ndarray,
    responses: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> View:
    """A view of a window with these labels. `responses` gives those of pixels of the `values`."""
    count = _SAMPLES_A_COPY if copy else _SAMPLES
    y, x, weights, rims = draw_samples(part, valid, count, strokes, copy)
    at = ((2 * p + 1) * to // (2 * n) for p, n, to in zip((y, x), window.shape, values.shape))
    samples = y + window.top, x + window.left, part.labels[y, x], weights, rims, responses(*at)
    guide = guide_of(rgb, layers.shape[1:])
    return View(copy, window, values.shape[2], strokes, layers, guide, *samples, {})


@dataclass(frozen=True)
class Viewer:
    """Of one labelled image."""

    raster: Raster
    annotation: Annotation
    scale: Scale
    encoder: Encoder

    @cached_property
    def seen(self) -> Raster:
        """As a parse would see it."""
        return self.raster.zoomed(self.scale.working(self.raster))

    @cached_property
    def layers(self) -> np.ndarray:
        return self.encoder.layers(self.seen.rgb, *self.scale.patch_grid(self.seen.shape))

    def views(self, copies: range) -> list[View]:
        """Copy 0 is the image as it is. Strokes get no other: resampling moves a thin one off its
        line, and no label beside it would say so."""
        strokes = is_strokes(self.annotation.labels)
        return [self._view(copy, strokes) for copy in copies if not (copy and strokes)]

    def _view(self, copy: int, strokes: bool) -> View:
        if copy:
            random = np.random.default_rng([copy, int(self.raster.fingerprint[:8], 16)])
            window, values, layers, rgb = self._altered(random)
        else:
            window, values, layers, rgb = (
                self.raster.whole,
                self.seen.values,
                self.layers,
                self.seen.rgb,
            )
        labels, objects, valid = (
            None if each is None else each[window.slices]
            for each in (self.annotation.labels, self.annotation.objects, self.raster.valid)
        )
        assert labels is not None
        part = Annotation(labels, objects=objects)
        looks = {} if copy else looks_of(self.seen, self.scale, self.encoder)
        seen = values, layers, rgb, partial(responses_at, values)
        return replace(sampled(copy, window, part, valid, strokes, *seen), looks=looks)

    def _altered(
        self, random: np.random.Generator
    ) -> tuple[Window, np.ndarray, np.ndarray, np.ndarray]:
        """A window around a labelled pixel, and its values, layers and RGB on another day."""
        seen = self.seen
        patch = math.sqrt(math.prod(seen.shape) / math.prod(self.scale.patch_grid(seen.shape)))
        zoom, whole = math.exp(random.uniform(-_ZOOM, _ZOOM)), self.raster.whole
        side = max(_COPY_PIXELS, _COPY_PATCHES * patch) / zoom * whole.width / seen.shape[1]
        places, _ = draw_labelled(self.annotation.labels, 100, random)
        centre = Window(*divmod(int(random.choice(places)), whole.width), 1, 1)
        window = centre.centred((round(side),) * 2, whole)
        part = seen.read(window.moved(whole.shape, seen.shape))
        shape = tuple(max(round(each * zoom), 1) for each in part.shape)
        values = _relit(
            np.dstack([resize(b, shape) for b in part.values.transpose(2, 0, 1)]), random
        )
        rgb = three_band_view(values, part.shows_colour)
        # The filters have no direction, so only the encoder sees it turned. A photo stays upright.
        turns, step = int(random.integers(4)) * self.scale.is_fixed, int(random.choice([1, -1]))
        turned = np.ascontiguousarray(np.rot90(rgb[:, ::step], turns))
        layers = self.encoder.layers(
            turned, *(max(round(each / patch), 1) for each in turned.shape[:2])
        )
        return window, values, np.rot90(layers, -turns, (1, 2))[:, :, ::step], rgb


def _relit(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """By less than the image itself varies, so brightness can still tell its classes apart."""
    mean, spread = values.mean(axis=(0, 1)), values.std(axis=(0, 1))
    shift = random.normal(0, _SHIFT) + random.normal(0, _TINT, len(mean))
    values = (values - mean) * math.exp(random.uniform(-_CONTRAST, _CONTRAST)) + mean
    values = (values + shift * spread).astype(np.float32)
    if (blur := random.uniform(-_BLUR, _BLUR)) > 0:
        values = cv2.GaussianBlur(values, (5, 5), blur).reshape(values.shape)
    grain = random.standard_normal((*values.shape[:2], 1), np.float32)
    return values + grain * spread * max(random.uniform(-_NOISE, _NOISE), 0)
