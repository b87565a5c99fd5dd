"""The audit remembers the findings that were dismissed."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    def column(name: str, kind: type[sa.types.TypeEngine], comment: str) -> sa.Column:
        return sa.Column(name, kind, nullable=False, comment=comment)

    op.create_table(
        "audit_dismissals",
        column("image_id", sa.Integer, "images.id"),
        column("suspect", sa.Text, "The finding's id"),
        column(
            "class_id", sa.Integer, "The label that was upheld, which may since have been merged"
        ),
        column("pixels", sa.Text, "A bit for each pixel of the box, by rows, zlib and base64"),
        column("x", sa.Integer, "Left edge of the bounding box, in pixels of the upright image"),
        column("y", sa.Integer, "Top edge of the bounding box"),
        column("width", sa.Integer, "Width of the bounding box"),
        column("height", sa.Integer, "Height of the bounding box"),
        sa.PrimaryKeyConstraint("image_id", "suspect"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        comment="Pixels whose label the audit doubted, and a person upheld",
    )


def downgrade() -> None:
    op.drop_table("audit_dismissals")
