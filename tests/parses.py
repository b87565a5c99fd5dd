"""A parse with given labels, as if a segmenter had made it."""

import numpy as np

from superdb.outputs.colours import default_colour
from superdb.outputs.layers import Layers, in_steps
from superdb.outputs.parse import Parse


def parse_with(raster, labels, classes, confidence=0.5, **fields):
    layers = Layers((1, *labels.shape))
    layers.plane("labels", 0)[:] = labels
    layers.plane("confidence", 0)[:] = in_steps("confidence", np.array(confidence))
    colours = {class_id: default_colour(class_id) for class_id in classes}
    return Parse(raster, layers, classes, colours, "exemplar", **fields)
