"""The pixel step's evidence, and what is fitted on it."""

from typing import Any

from pgvector.sqlalchemy import VECTOR
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, OfImageInBuild, column, derived, key, owner


def _unpartitioned(comment: str) -> tuple[Any, ...]:
    """Few images have such rows, however large the collection."""
    return derived(comment)[0], {"comment": comment}


class PatchGrid(OfImageInBuild, Base):
    __tablename__ = "patch_grids"
    __table_args__ = _unpartitioned("Tokens of the training images that the pixel step learns from")
    copy: Mapped[int] = key("0 for the image itself, and from 1 for altered copies of its parts")
    bands: Mapped[int] = column("Number of bands in the image")
    is_strokes: Mapped[bool] = column("Labelled with strokes rather than whole regions")
    arrays: Mapped[bytes] = column("The tokens and a small copy of the image, as NumPy .npz")


class PixelSample(OfImageInBuild, Base):
    __tablename__ = "pixel_samples"
    __table_args__ = _unpartitioned("Pixels drawn from training images, for the pixel step")
    copy: Mapped[int] = key("0 for the image itself, and from 1 for altered copies of its parts")
    sample: Mapped[int] = key("Number within the image, in random order")
    x: Mapped[int] = column("Column, in pixels of the upright image")
    y: Mapped[int] = column("Row")
    class_id: Mapped[int] = column("classes.id, or 65535 for an unlabelled pixel among strokes")
    weight: Mapped[float] = column("Labelled pixels that it stands for")
    rim: Mapped[float] = column(
        "0 in the middle of an object to 1 at its outline, or -1 if unknown"
    )
    responses: Mapped[Any] = column("Responses of the filter bank", VECTOR(), nullable=False)


class PixelModel(Base):
    __tablename__ = "pixel_models"
    __table_args__ = ({"comment": "What the pixel step has fitted on a build's pixel samples"},)
    build_id: Mapped[int] = key("builds.id", owner("builds"))
    source: Mapped[str] = column("Digest of the rows that it was fitted on")
    summary: Mapped[dict[str, Any]] = column(
        "What held-out pixels chose, and how each class scored", JSONB
    )
    arrays: Mapped[bytes] = column("The networks' weights, as NumPy .npz")
