"""Bands, values and scale. Stored images count as photos until they have been read again."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB


def upgrade() -> None:
    op.create_table(
        "image_facts",
        sa.Column(
            "image_id",
            sa.Integer(),
            sa.ForeignKey("images.id", ondelete="CASCADE"),
            primary_key=True,
            comment="images.id",
        ),
        _required("band_count", sa.Integer(), "Bands in the file, without opacity"),
        _required("value_type", sa.Text(), "NumPy's name for it, such as uint16"),
        _required("is_colour", sa.Boolean(), "Whether the first bands are red, green and blue"),
        sa.Column(
            "low",
            ARRAY(sa.Double()),
            comment="Each band's least value but for outliers; null for 8 bits",
        ),
        sa.Column("high", ARRAY(sa.Double()), comment="Each band's greatest, likewise"),
        sa.Column("pixel_metres", sa.Double(), comment="A pixel's side, where the file gives it"),
        _required("pages_are_bands", sa.Boolean(), "Whether it was ingested with --pages bands"),
        sa.Column(
            "chosen_bands",
            ARRAY(sa.Integer()),
            comment="Those of --bands, but counted from 0; null for all",
        ),
        comment="What each image's file holds",
    )
    op.execute(
        """INSERT INTO image_facts (image_id, band_count, value_type, is_colour, pages_are_bands)
           SELECT id, 3, 'uint8', true, false FROM images"""
    )
    op.create_table(
        "calibration",
        sa.Column(
            "revision",
            sa.Integer(),
            primary_key=True,
            autoincrement=False,
            comment="Grows when the builds must be made again",
        ),
        _required("settings", JSONB(), "Bands, levels and pixel size"),
        comment="How images are scaled before a method sees them. Builds name a row",
    )


def downgrade() -> None:
    op.drop_table("calibration")
    op.drop_table("image_facts")


def _required(name: str, kind: sa.types.TypeEngine, comment: str) -> sa.Column:
    return sa.Column(name, kind, nullable=False, comment=comment)
