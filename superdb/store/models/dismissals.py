"""The audit's findings that people have dismissed."""

from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, Boxed, column, key, owner


class AuditDismissal(Boxed, Base):
    __tablename__ = "audit_dismissals"
    __table_args__ = ({"comment": "Pixels whose label the audit doubted, and a person upheld"},)
    image_id: Mapped[int] = key("images.id", owner("images"))
    suspect: Mapped[str] = key("The finding's id")
    class_id: Mapped[int] = column("The label that was upheld, which may since have been merged")
    pixels: Mapped[str] = column("A bit for each pixel of the box, by rows, zlib and base64")
