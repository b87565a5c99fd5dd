"""What people gave: classes, images and masks."""

from datetime import datetime

from sqlalchemy import (
    ForeignKey,
    Identity,
    Integer,
    UniqueConstraint,
    func,
)
from sqlalchemy.dialects.postgresql import ARRAY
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
