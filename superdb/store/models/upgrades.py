"""What is left to do of an upgrade."""

from sqlalchemy.orm import Mapped

from superdb.store.models.base import Base, key


class PendingUpgrade(Base):
    __tablename__ = "pending_upgrades"
    __table_args__ = (
        {"comment": "Steps of an upgrade that SQL can't do. superdb does them when it next opens"},
    )
    name: Mapped[str] = key("Names the step")
