"""HSN's evidence and classifiers."""

from typing import Any

from pgvector.sqlalchemy import SPARSEVEC
from sqlalchemy import (
    Integer,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, Boxed, OfImageInBuild, column, derived, key, owner


class HsnSuperpixel(OfImageInBuild, Boxed, Base):
    __tablename__ = "hsn_superpixels"
    __table_args__ = derived("QuickShift superpixels of training images, for HSN")
    segmentation: Mapped[str] = key("A to F")
    superpixel: Mapped[int] = key("Number within the image and segmentation")
    class_id: Mapped[int | None] = column("Its dominant class, if any pixel is labelled")
    neighbours: Mapped[list[int]] = column("The superpixels that it touches", ARRAY(Integer))
    words: Mapped[Any] = column("Counts of dense SIFT words", SPARSEVEC(400), nullable=False)


class HsnClassifier(Base):
    __tablename__ = "hsn_classifiers"
    __table_args__ = ({"comment": "HSN's SVMs, fitted when they are next needed"},)
    build_id: Mapped[int] = key("builds.id", owner("builds"))
    segmentation: Mapped[str] = key("A to F")
    fold: Mapped[int] = key("The share of images left out so that they can be scored; -1 for none")
    contents: Mapped[str] = column("Identifies the images that the build had then")
    arrays: Mapped[bytes] = column("Support vectors, weights and calibration, as NumPy .npz")
