"""The bands, values and scale of each image, and those of the collection."""

from typing import Any

from sqlalchemy import Double, Integer
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, column, key, owner


class ImageFacts(Base):
    __tablename__ = "image_facts"
    __table_args__ = ({"comment": "What each image's file holds"},)
    image_id: Mapped[int] = key("images.id", owner("images"))
    band_count: Mapped[int] = column("Bands in the file, without opacity")
    value_type: Mapped[str] = column("NumPy's name for it, such as uint16")
    is_colour: Mapped[bool] = column("Whether the first bands are red, green and blue")
    low: Mapped[list[float] | None] = column(
        "Each band's least value but for outliers; null for 8 bits", ARRAY(Double)
    )
    high: Mapped[list[float] | None] = column("Each band's greatest, likewise", ARRAY(Double))
    pixel_metres: Mapped[float | None] = column("A pixel's side, where the file gives it", Double)
    pages_are_bands: Mapped[bool] = column("Whether it was ingested with --pages bands")
    chosen_bands: Mapped[list[int] | None] = column(
        "Those of --bands, but counted from 0; null for all", ARRAY(Integer)
    )
    symmetry: Mapped[float | None] = column(
        "How alike it looks upside down, 0 to 1; null until the scale needs it", Double
    )


class Calibration(Base):
    __tablename__ = "calibration"
    __table_args__ = (
        {"comment": "How images are scaled before a method sees them. Builds name a row"},
    )
    revision: Mapped[int] = key("Grows when the builds must be made again", autoincrement=False)
    settings: Mapped[dict[str, Any]] = column("Bands, levels and pixel size", JSONB)
