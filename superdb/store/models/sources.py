"""What people gave: classes, images and masks."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Identity, Text, UniqueConstraint, func
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, column, key, owner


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
    class_id: Mapped[int] = column("classes.id, or retired_classes.id")


class RetiredClass(Base):
    __tablename__ = "retired_classes"
    __table_args__ = ({"comment": "Classes that were merged or deleted, and can be restored"},)
    id: Mapped[int] = key("Its id, which no other class is ever given", autoincrement=False)
    name: Mapped[str] = column("Its last name")
    colour: Mapped[str | None] = column("#rrggbb, if it had one of its own")
    successor_id: Mapped[int | None] = column("The class it was merged into, if any")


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
    sha256: Mapped[str] = column("Digest of the file", index=True)
    pixel_sha256: Mapped[str] = column("Digest of the pixels, equal for twins", index=True)
    added_at: Mapped[datetime] = column("When it was first stored", server_default=func.now())
    data: Mapped[bytes] = column("The original file")


class Source(Base):
    __tablename__ = "sources"
    __table_args__ = ({"comment": "Stacks and large scenes, which are stored in pieces"},)

    id: Mapped[int] = key("Number of the source", Identity())
    name: Mapped[str] = column("The file's stem", index=True)
    fingerprint: Mapped[str | None] = column("Digest of its shape and its middle; null if unknown")


class Piece(Base):
    __tablename__ = "pieces"
    __table_args__ = ({"comment": "The place of each stored slice or square in its source"},)

    image_id: Mapped[int] = key("images.id", owner("images"))
    source_id: Mapped[int] = column("sources.id", ForeignKey("sources.id"), index=True)
    plane: Mapped[dict[str, int]] = column("Its index along each axis of a stack, from 0", JSONB)
    x: Mapped[int] = column("Its left edge in the source, in pixels")
    y: Mapped[int] = column("Its top edge")


class Drawing:
    png: Mapped[bytes] = column("16-bit PNG of class ids, upright; 65535 is unlabelled")
    objects: Mapped[bytes | None] = column(
        "A number for each pixel, 0 outside objects: little-endian int32, deflated"
    )


class FileDrawing(Drawing):
    meanings: Mapped[dict[str, int]] = column(
        "The class id that each name in the file stood for", JSONB
    )


class Mask(Drawing, Base):
    __tablename__ = "masks"
    __table_args__ = ({"comment": "Every revision of an image's labels. The highest is current"},)
    image_id: Mapped[int] = key("images.id", owner("images"))
    revision: Mapped[int] = key("Counts from 1")
    previous: Mapped[int | None] = column("The revision that it replaced")
    origin: Mapped[str] = column("The file it came from, or what made it in superdb")
    created_at: Mapped[datetime] = column("When it was stored", server_default=func.now())
    drawn_png: Mapped[bytes | None] = column(
        "As png, with merged and deleted classes still in it; null if it had none"
    )


class MaskFile(FileDrawing, Base):
    __tablename__ = "mask_files"
    __table_args__ = ({"comment": "Each thing that an annotation file has said of an image"},)
    image_id: Mapped[int] = key("images.id", owner("images"))
    id: Mapped[int] = key("Grows with time", Identity())
    path: Mapped[str] = column("Where the file was")
    name: Mapped[str] = column("What the image is called there", index=True)
    ignored: Mapped[list[str]] = column("The values of --ignore", ARRAY(Text))
    split: Mapped[str | None] = column("Its layout's split; empty if none, null if unknown")
    read_at: Mapped[datetime] = column("When it first said this", server_default=func.now())


class Guess(FileDrawing, Base):
    __tablename__ = "guesses"
    __table_args__ = (
        UniqueConstraint("pixel_sha256", "sha256"),
        {"comment": "What the parses that were written to files draw. Never evidence"},
    )
    id: Mapped[int] = key("Counts from 1", Identity())
    pixel_sha256: Mapped[str] = column("Digest of the photo's pixels, as in images")
    sha256: Mapped[str] = column("Digest of this row, so that each guess is kept once")
    written_at: Mapped[datetime] = column("When it was last written", server_default=func.now())


class IngestOptions(Base):
    __tablename__ = "ingest_options"
    __table_args__ = ({"comment": "The options that a later ingest of the same path uses again"},)
    path: Mapped[str] = key("The folder or file ingested")
    options: Mapped[dict[str, Any]] = column("By name, as Collection.ingest takes them", JSONB)


class ImageClass(Base):
    __tablename__ = "image_classes"
    __table_args__ = ({"comment": "The classes in each image's current mask"},)
    image_id: Mapped[int] = key("images.id", owner("images"))
    class_id: Mapped[int] = key("classes.id", ForeignKey("classes.id"), index=True)
    pixels: Mapped[int] = column("How many pixels have the class")
