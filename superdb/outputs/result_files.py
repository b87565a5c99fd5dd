"""The contents of STEM.labels.png, STEM.overlay.jpg and STEM.json."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from superdb.formats.files import LABELS_ENDING, OVERLAY_ENDING
from superdb.formats.images.encoding import encode_image
from superdb.outputs.colours import colour_table

if TYPE_CHECKING:
    from superdb.outputs.result import ParseResult

ENDINGS = (LABELS_ENDING, OVERLAY_ENDING, ".json")


def encode_results(parse: "ParseResult", image_name: str) -> dict[str, bytes]:
    """Each file's bytes, by the ending of its name."""
    contents = (
        labels_png(parse.labels, parse.colours),
        encode_image(parse.overlay(), "JPEG", quality=90, subsampling=0),
        encode_json(summary_document(parse, image_name)),
    )
    return dict(zip(ENDINGS, contents))


def labels_png(labels: np.ndarray, colours: Mapping[int, tuple[int, int, int]]) -> bytes:
    """A palette PNG of class ids, or a 16-bit one if any class's id is past 255."""
    if max([int(labels.max()), *colours]) > 255:
        return encode_image(Image.fromarray(labels.astype(np.uint16)), "PNG")
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(colour_table(colours, 256).tobytes())
    return encode_image(image, "PNG")


def summary_document(parse: "ParseResult", image_name: str) -> dict[str, Any]:
    height, width = parse.labels.shape
    return {
        "image": image_name,
        "width": width,
        "height": height,
        "method": parse.method,
        "classes": {str(class_id): name for class_id, name in sorted(parse.classes.items())},
        "segments": [
            {
                "class": segment.class_name,
                "class_id": segment.class_id,
                "area": segment.area,
                "box": list(segment.box),
                "confidence": round(segment.confidence, 4),
            }
            for segment in parse.segments
        ],
    }


def encode_json(document: object) -> bytes:
    """As ASCII, which tools read rightly whatever their system's encoding."""
    return json.dumps(document).encode() + b"\n"
