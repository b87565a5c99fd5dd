"""The evidence of the thesis's methods."""

from typing import Any

from pgvector.sqlalchemy import HALFVEC, VECTOR
from sqlalchemy import (
    ForeignKey,
    Index,
    SmallInteger,
)
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, Boxed, OfImageInBuild, column, derived, key, owner


class GlobalDescriptor(OfImageInBuild, Base):
    __tablename__ = "global_descriptors"
    __table_args__ = derived("Whole-image descriptors, which choose the retrieval set")
    is_evidence: Mapped[bool] = column("Whether the image has labelled training superpixels")
    pyramid: Mapped[Any] = column(
        "Spatial pyramid of 200 SIFT words", HALFVEC(4200), nullable=False
    )
    gist: Mapped[Any] = column("Colour GIST", HALFVEC(960), nullable=False)
    colour: Mapped[Any] = column("RGB histogram, 8 bins a channel", HALFVEC(24), nullable=False)
    pyramid_sketch: Mapped[Any] = column(
        "Principal components, indexed", HALFVEC(96), nullable=False
    )
    gist_sketch: Mapped[Any] = column("Principal components, indexed", HALFVEC(96), nullable=False)


class Superpixel(OfImageInBuild, Boxed, Base):
    __tablename__ = "superpixels"
    __table_args__ = derived("Training superpixels that one class covers by half or more")
    superpixel: Mapped[int] = key("Number within the image")
    class_id: Mapped[int] = column("classes.id")
    area: Mapped[float] = column("Share of the image, 0 to 1")


class Feature(Base):
    __tablename__ = "features"
    __table_args__ = ({"comment": "The 20 local features of a superpixel"},)
    id: Mapped[int] = key("Counts from 0", SmallInteger, autoincrement=False)
    name: Mapped[str] = column("Name of the feature", unique=True)
    dimensions: Mapped[int] = column("Length of its vector")


class FeatureRadius(Base):
    __tablename__ = "feature_radii"
    __table_args__ = ({"comment": "How near two superpixels must be to vote for one another"},)
    build_id: Mapped[int] = key("builds.id", owner("builds"))
    feature_id: Mapped[int] = key("features.id", SmallInteger, ForeignKey("features.id"))
    radius: Mapped[float] = column("Euclidean distance")


class SuperpixelFeature(Base):
    # Keys on 1,800 rows an image would double the cost of writing it, so a trigger deletes them.
    __tablename__ = "superpixel_features"
    __table_args__ = (
        Index("ix_superpixel_features_image", "image_id", "feature_id"),
        {
            "comment": "One row for each superpixel and feature",
            "postgresql_partition_by": "LIST (build_id)",
        },
    )
    build_id: Mapped[int] = column("builds.id")
    image_id: Mapped[int] = column("images.id")
    class_id: Mapped[int] = column("The superpixel's class, repeated here to spare searches a join")
    superpixel: Mapped[int] = column("superpixels.superpixel", SmallInteger)
    feature_id: Mapped[int] = column("features.id", SmallInteger)
    cell: Mapped[int] = column("Nearest k-means centre; no two features share a number")
    value: Mapped[Any] = column("The feature's vector", HALFVEC(), nullable=False)
    __mapper_args__ = {"primary_key": [build_id, image_id, superpixel, feature_id]}  # noqa: RUF012


class AdjacentPair(OfImageInBuild, Base):
    __tablename__ = "adjacent_pairs"
    __table_args__ = derived("Training superpixels that touch, each pair once")
    superpixel: Mapped[int] = key("The one with the lower number")
    neighbour: Mapped[int] = key("The one with the higher number")
    distances: Mapped[Any] = column("Between them, for each feature", HALFVEC(20), nullable=False)


class PairHistogram(OfImageInBuild, Base):
    __tablename__ = "pair_histograms"
    __table_args__ = derived("adjacent_pairs, counted by image and pair of classes")
    class_id: Mapped[int] = key("The class with the lower id")
    neighbour_id: Mapped[int] = key("The class with the higher or the same id")
    pairs: Mapped[int] = column("How many pairs")
    above: Mapped[int] = column("Pairs where class_id lies above neighbour_id")
    below: Mapped[int] = column("Pairs where class_id lies below neighbour_id")
    counts: Mapped[Any] = column(
        "Pairs by feature and window of distance", VECTOR(), nullable=False
    )


class ClassMoment(OfImageInBuild, Base):
    __tablename__ = "class_moments"
    __table_args__ = derived("superpixel_features, summed by image and class")
    class_id: Mapped[int] = key("classes.id")
    superpixels: Mapped[int] = column("How many superpixels")
    squares: Mapped[Any] = column("Sum of squared lengths, by feature", VECTOR(20), nullable=False)
    sums: Mapped[Any] = column("Sum of the features, end to end", VECTOR(1708), nullable=False)
