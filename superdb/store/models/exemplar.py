"""The default method's evidence."""

from typing import Any
from uuid import UUID

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import Index, text, true
from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, Boxed, OfImageInBuild, column, derived, key


class Exemplar(OfImageInBuild, Boxed, Base):
    __tablename__ = "exemplars"
    __table_args__ = derived(
        "Parts of labelled regions that look alike to the encoder",
        Index("exemplar_followers", "crowd", postgresql_where=text("NOT indexed")),
    )
    exemplar: Mapped[int] = key("Number within the image")
    region: Mapped[int] = column("Number of the connected labelled region that it is part of")
    class_id: Mapped[int] = column("classes.id")
    area: Mapped[float] = column("Share of the image, 0 to 1")
    embedding: Mapped[Any] = column("Mean token, of length 1", HALFVEC(), nullable=False)
    crowd: Mapped[UUID] = column(
        "Shared by exemplars that are nearly equal", server_default=text("gen_random_uuid()")
    )
    indexed: Mapped[bool] = column(
        "Whether it stands for its crowd in the HNSW index", server_default=true()
    )
