"""Builds, and the images in each."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Identity,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, column, key, owner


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
