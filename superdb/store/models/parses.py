"""Results of `parse --save`."""

from datetime import datetime

from sqlalchemy import (
    Double,
    ForeignKey,
    Identity,
    UniqueConstraint,
    func,
)
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, Boxed, column, key, owner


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
    pixel_area: Mapped[float] = column(
        "Of one pixel, in the unit squared", Double, server_default="1"
    )
    unit: Mapped[str] = column(
        "Of length, such as um or m; px where the file has no scale", server_default="px"
    )
    slice: Mapped[int | None] = column("In a stack, which is saved slice by slice; from 1")
    version: Mapped[str | None] = column("Of superdb")
    segmenter: Mapped[str | None] = column("The hash of the segmenter that labelled it")
    scale: Mapped[float | None] = column("The factor by which it was resampled for that", Double)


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
