"""The tables, as SQLAlchemy models. Migrations make them; a test shows that the two agree.

Sources are `classes`, `images` and `masks`. Rows with a `build_id` can be made again from those.
"""

from datetime import datetime
from typing import Any

from pgvector.sqlalchemy import HALFVEC, SPARSEVEC, VECTOR
from sqlalchemy import (
    REAL,
    BigInteger,
    DateTime,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    Integer,
    SmallInteger,
    Text,
    UniqueConstraint,
    func,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedColumn, mapped_column


def column(comment: str, *arguments: Any, **options: Any) -> MappedColumn[Any]:
    return mapped_column(*arguments, comment=comment, **options)


def key(comment: str, *arguments: Any, **options: Any) -> MappedColumn[Any]:
    return column(comment, *arguments, primary_key=True, **options)


def owner(table: str) -> ForeignKey:
    return ForeignKey(f"{table}.id", ondelete="CASCADE")


def derived(comment: str, *constraints: Any) -> tuple[Any, ...]:
    """Table arguments for a build's rows: a partition for each build, gone with their image."""
    parent = ForeignKeyConstraint(
        ["build_id", "image_id"],
        ["build_images.build_id", "build_images.image_id"],
        ondelete="CASCADE",
    )
    return parent, *constraints, {"comment": comment, "postgresql_partition_by": "LIST (build_id)"}


class Base(DeclarativeBase):
    type_annotation_map = {str: Text, float: REAL, datetime: DateTime(timezone=True)}  # noqa: RUF012
    __table_args__: Any


class OfImageInBuild:
    build_id: Mapped[int] = key("builds.id", sort_order=-1)
    image_id: Mapped[int] = key("images.id", sort_order=-1)


class Boxed:
    x: Mapped[int] = column("Left edge of the bounding box, in pixels of the upright image")
    y: Mapped[int] = column("Top edge of the bounding box")
    width: Mapped[int] = column("Width of the bounding box")
    height: Mapped[int] = column("Height of the bounding box")


class Class(Base):
    __tablename__ = "classes"
    __table_args__ = ({"comment": "What a pixel can be labelled as"},)
    id: Mapped[int] = key("The value in masks and in labels.png", autoincrement=False)
    name: Mapped[str] = column("Ingests match classes by this name", unique=True)
    colour: Mapped[str | None] = column("#rrggbb, where the user's files gave one")


class ClassAlias(Base):
    __tablename__ = "class_aliases"
    __table_args__ = (
        {"comment": "Names of renamed and merged classes, which files may still use"},
    )
    name: Mapped[str] = key("The former name")
    class_id: Mapped[int] = column("The class it now means", owner("classes"))
    former_id: Mapped[int | None] = column("A merged class's id, which is never given out again")


class Image(Base):
    __tablename__ = "images"
    __table_args__ = (
        UniqueConstraint("name", "sha256"),
        {"comment": "Labelled images, each identified by its name and its bytes together"},
    )
    id: Mapped[int] = key("Number of the image", Identity())
    name: Mapped[str] = column("The file's stem")
    split: Mapped[str] = column("train, val, test or the user's own. Only train is evidence")
    width: Mapped[int] = column("In pixels, upright")
    height: Mapped[int] = column("In pixels, upright")
    sha256: Mapped[str] = column("Digest of the file")
    pixel_sha256: Mapped[str] = column("Digest of the pixels, equal for twins", index=True)
    added_at: Mapped[datetime] = column("When it was first stored", server_default=func.now())
    data: Mapped[bytes] = column("The original file")


class Mask(Base):
    __tablename__ = "masks"
    __table_args__ = ({"comment": "Every revision of an image's labels. The highest is current"},)
    image_id: Mapped[int] = key("images.id", owner("images"))
    revision: Mapped[int] = key("Counts from 1")
    origin: Mapped[str] = column("The file it came from, or what made it in superdb")
    created_at: Mapped[datetime] = column("When it was stored", server_default=func.now())
    png: Mapped[bytes] = column("16-bit PNG of class ids, upright; 65535 is unlabelled")


class MaskFile(Base):
    __tablename__ = "mask_files"
    __table_args__ = ({"comment": "What each annotation file said when it was last read"},)
    image_id: Mapped[int] = key("images.id", owner("images"))
    path: Mapped[str] = key("Where the file was")
    regions_sha256: Mapped[str] = column("Digest of its regions, whatever their numbering")
    class_ids: Mapped[list[int]] = column("Their classes, in order of first pixel", ARRAY(Integer))


class ImageClass(Base):
    __tablename__ = "image_classes"
    __table_args__ = ({"comment": "The classes in each image's current mask"},)
    image_id: Mapped[int] = key("images.id", owner("images"))
    class_id: Mapped[int] = key("classes.id", ForeignKey("classes.id"), index=True)
    pixels: Mapped[int] = column("How many pixels have the class")


class Build(Base):
    __tablename__ = "builds"
    __table_args__ = (
        UniqueConstraint("name", "active"),
        {"comment": "Sets of rows derived from the sources, for one family of methods"},
    )
    id: Mapped[int] = key("Changes whenever the build is made again", Identity())
    name: Mapped[str] = column("exemplars, slicoN, graph or hsn")
    active: Mapped[bool] = column("False while it is being made to replace the active one")
    fitted_images: Mapped[int] = column("Training images in the collection when it was fitted")
    parameters: Mapped[dict[str, Any]] = column("How its rows are made", JSONB)
    tuned: Mapped[dict[str, Any]] = column("Constants chosen by superdb tune, by method", JSONB)
    arrays: Mapped[bytes] = column("Dictionaries and other fitted arrays, as NumPy .npz")


class BuildImage(Base):
    __tablename__ = "build_images"
    __table_args__ = ({"comment": "The images in a build. A row commits with all it stands for"},)
    build_id: Mapped[int] = key("builds.id", owner("builds"))
    image_id: Mapped[int] = key("images.id", owner("images"), index=True)
    serial: Mapped[int] = column(
        "Grows with each row, so caches see changes", BigInteger, Identity()
    )


class Exemplar(OfImageInBuild, Boxed, Base):
    __tablename__ = "exemplars"
    __table_args__ = derived("Parts of labelled regions that look alike to the encoder")
    exemplar: Mapped[int] = key("Number within the image")
    region: Mapped[int] = column("Number of the connected labelled region that it is part of")
    class_id: Mapped[int] = column("classes.id")
    area: Mapped[float] = column("Share of the image, 0 to 1")
    embedding: Mapped[Any] = column("Mean token, of length 1", HALFVEC(), nullable=False)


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


class SavedParse(Base):
    __tablename__ = "parses"
    __table_args__ = (
        UniqueConstraint("name", "sha256"),
        {"comment": "The latest result of parse --save for each photo. Never evidence"},
    )
    id: Mapped[int] = key("Number of the parse", Identity())
    name: Mapped[str] = column("The file's stem")
    sha256: Mapped[str] = column("Digest of the photo's pixels")
    path: Mapped[str | None] = column("Where the file was")
    method: Mapped[str] = column("The method that labelled it")
    width: Mapped[int] = column("In pixels, upright")
    height: Mapped[int] = column("In pixels, upright")
    parsed_at: Mapped[datetime] = column("When it was parsed", server_default=func.now())


class ParseSegment(Boxed, Base):
    __tablename__ = "parse_segments"
    __table_args__ = ({"comment": "Adjacent pixels of one label in a saved parse"},)
    parse_id: Mapped[int] = key("parses.id", owner("parses"))
    segment: Mapped[int] = key("Number within the parse")
    class_id: Mapped[int] = column("classes.id", ForeignKey("classes.id"))
    pixels: Mapped[int] = column("Its area")
    confidence: Mapped[float] = column("Mean over its pixels, 0 to 1")


class ParseContact(Base):
    __tablename__ = "parse_contacts"
    __table_args__ = ({"comment": "Classes that touch in a saved parse, in both orders"},)
    parse_id: Mapped[int] = key("parses.id", owner("parses"))
    class_id: Mapped[int] = key("classes.id", ForeignKey("classes.id"))
    neighbour_id: Mapped[int] = key("classes.id", ForeignKey("classes.id"))
    length: Mapped[int] = column("Of their common border, in pixels")
