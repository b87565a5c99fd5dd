"""Replies that are not plain JSON."""

from typing import Literal

import numpy as np
from fastapi.responses import JSONResponse, Response
from PIL import Image

from superdb.collection import Collection
from superdb.formats.images.encoding import encode_image
from superdb.outputs import labelme_document, labels_png
from superdb.web import grids

LabelFormat = Literal["mask", "labelme"]


def jpeg(picture: Image.Image) -> Response:
    return Response(encode_image(picture, "JPEG", quality=88), media_type="image/jpeg")


def shrunk_jpeg(pixels: np.ndarray, side: int) -> Response:
    return jpeg(Image.fromarray(grids.shrink_picture(pixels, side)))


def grid(values: np.ndarray, shape: grids.Shape) -> Response:
    return Response(grids.pack(values, shape), media_type="application/octet-stream")


def label_file(
    collection: Collection, labels: np.ndarray, format: LabelFormat, file_name: str
) -> Response:
    if format == "mask":
        return Response(labels_png(labels, collection.colours), media_type="image/png")
    return JSONResponse(labelme_document(labels, collection.classes, file_name))
