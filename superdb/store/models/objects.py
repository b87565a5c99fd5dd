"""The objects of stored masks and of saved parses."""

from sqlalchemy import BigInteger, Double, ForeignKey, Index, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, Boxed, column, key, owner


class Measured(Boxed):
    object: Mapped[int] = key("Its number in the image", BigInteger)
    class_id: Mapped[int] = key("classes.id", owner("classes"))
    pixels: Mapped[int] = column("How many pixels it has", BigInteger)
    area: Mapped[float] = column("In the image's unit, squared", Double)
    perimeter: Mapped[float | None] = column("In the image's unit")
    major_axis: Mapped[float | None] = column("Of the ellipse with its moments, in that unit")
    minor_axis: Mapped[float | None] = column("Of the same ellipse")
    centroid_x: Mapped[float | None] = column("In pixels; the first pixel's centre is 0")
    centroid_y: Mapped[float | None] = column("In pixels, from the top")
    map_x: Mapped[float | None] = column("The centroid in the image's projection", Double)
    map_y: Mapped[float | None] = column("The centroid in the image's projection", Double)
    means: Mapped[list[float] | None] = column("Of each band's own values", ARRAY(Double))
    touches_edge: Mapped[bool] = column("Whether it may go on beyond the image")


class MaskScale(Base):
    __tablename__ = "mask_scales"
    __table_args__ = ({"comment": "The unit that each current mask was measured in"},)
    image_id: Mapped[int] = key("images.id", owner("images"), autoincrement=False)
    pixel_area: Mapped[float] = column("Of one pixel, in the unit squared", Double)
    unit: Mapped[str] = column("Of length, such as um or m; px where the file has no scale")


class MaskObject(Measured, Base):
    __tablename__ = "mask_objects"
    __table_args__ = (
        Index(
            "mask_objects_numbered",
            "class_id",
            "image_id",
            "object",
            postgresql_where=text("numbered"),
        ),
        {"comment": "The objects and other connected regions of each image's current mask"},
    )
    image_id: Mapped[int] = key(
        "images.id", ForeignKey("mask_scales.image_id", ondelete="CASCADE"), sort_order=-1
    )
    numbered: Mapped[bool] = column("Told apart by the annotation, not just a connected region")


class ParseObject(Measured, Base):
    __tablename__ = "parse_objects"
    __table_args__ = ({"comment": "The objects of a saved parse"},)
    parse_id: Mapped[int] = key("parses.id", owner("parses"), sort_order=-1)
    confidence: Mapped[float] = column("Mean over its pixels, 0 to 1")
