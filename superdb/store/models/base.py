"""What the tables share."""

from datetime import datetime
from typing import Any

from sqlalchemy import (
    REAL,
    DateTime,
    ForeignKey,
    ForeignKeyConstraint,
    Text,
)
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
