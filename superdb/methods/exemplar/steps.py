"""The default method's four steps: encode, retrieve, score patches, refine pixels."""

from dataclasses import dataclass, replace

import numpy as np

from superdb.methods.base import Labelling, Query, Reasons, Support
from superdb.methods.exemplar import upsampling
from superdb.methods.exemplar.encoding import tokens_of
from superdb.methods.exemplar.filters import filter_scales, responses_at
from superdb.methods.exemplar.pixel_model import PATCH_SHARPNESS, PixelModel
from superdb.methods.exemplar.refining import Refiner
from superdb.methods.exemplar.renewal import model_without
from superdb.methods.exemplar.retrieval import Matches
from superdb.methods.exemplar.settings import ExemplarSettings
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.exemplar import pixels
from superdb.vision.resizing import move_point

_OUTSIZED = 3.5  # times the area of the largest training image
_ALWAYS_REFINED_PIXELS = 2_000_000
_SHOWN_PIXELS = 8


@dataclass(frozen=True)
class Findings:
    database: Database
    build: Build
    query: Query
    matches: Matches
    model: PixelModel | None

    def decide(self, settings: ExemplarSettings) -> Labelling:
        query, model = self.query, self.model
        planes = self.matches.planes(settings, query.threads)
        refiner = self.refiner(planes)
        if refiner and refiner.model.choices.refines:
            return refiner.label(query.threads, query.wants_probabilities)
        sharpness = model.choices.patch_sharpness if model else PATCH_SHARPNESS
        coarse = upsampling.label(planes, query.raster.shape, sharpness, query.wants_probabilities)
        return replace(coarse, rims=refiner.rims()) if refiner else coarse

    def explain(self, settings: ExemplarSettings, x: int, y: int) -> Reasons:
        planes, shape = self.matches.planes(settings, self.query.threads), self.query.raster.shape
        guide_shape = next(iter(planes.values())).shape
        supports = self.matches.supports(settings, *move_point(x, y, shape, guide_shape))
        retrieved = dict.fromkeys(self.matches.classes.tolist(), 0.0)
        for support in supports:
            retrieved[support.class_id] += support.weight
        refiner = self.refiner(planes)
        if refiner and refiner.model.choices.refines:
            scores, alike = refiner.probabilities_at(x, y), self._pixels_like(refiner, x, y)
            return Reasons(scores, supports, retrieved_scores=retrieved, pixels=alike)
        # Between the guide's pixels scores are interpolated, which can tip a close call.
        scores = upsampling.scores_at(planes, shape, x, y)
        if max(scores, key=scores.__getitem__) == max(retrieved, key=retrieved.__getitem__):
            return Reasons(retrieved, supports)
        return Reasons(scores, supports, retrieved_scores=retrieved)

    def refiner(self, planes: dict[int, np.ndarray]) -> Refiner | None:
        if self.model is None or not needs_filters(self.model, self.query):
            return None
        values = self.query.raster.values
        if len(filter_scales(values.shape[2])) != len(self.model.scaling.gains):
            return None  # fitted before the collection's bands changed
        return Refiner(self.model, values, self.matches.tokens, planes)

    def _pixels_like(self, refiner: Refiner, x: int, y: int) -> list[Support]:
        (responses,) = responses_at(refiner.values, np.array([y]), np.array([x]))
        gains, excluded = refiner.model.scaling.gains, self.query.excluded
        with self.database.connection() as connection:
            found = pixels.most_alike(
                connection, self.build, responses, gains, excluded, _SHOWN_PIXELS
            )
        return [
            Support(image, label, float(np.exp(-(distance**2) / len(gains))), (left, top, 1, 1))
            for image, label, left, top, distance in found
        ]


def needs_filters(model: PixelModel, query: Query) -> bool:
    """Filters don't carry over to a photo that shows the same things at many times the size."""
    choices, area = model.choices, np.prod(query.raster.shape)
    is_enlarged = area > max(_OUTSIZED * choices.largest_image, _ALWAYS_REFINED_PIXELS)
    has_use = choices.refines or model.rim_network is not None
    return has_use and (choices.keeps_scale or query.is_window or not is_enlarged)


def encode(build: Build, model: PixelModel | None, query: Query, detail: int = 0) -> np.ndarray:
    """A wider field of view is encoded with patches of the training images' size."""
    side = 0.0
    if model and not detail:
        is_outsized = np.prod(query.raster.shape) > _OUTSIZED * model.choices.largest_image
        if query.is_window or (is_outsized and model.choices.keeps_scale):
            side = model.choices.patch_side
    return tokens_of(query.raster.rgb, build, query.threads, detail, side)


def gather(database: Database, build: Build, query: Query, settings: ExemplarSettings) -> Findings:
    model = model_without(database, build, query.excluded)
    tokens = encode(build, model, query, settings.detail)
    matches = Matches.search(
        database, build, tokens, query.raster.rgb, query.excluded, query.threads
    )
    return Findings(database, build, query, matches, model)
