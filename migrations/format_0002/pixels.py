"""The pixel step's samples and fitted models."""

import sqlalchemy as sa
from alembic import op
from pgvector.sqlalchemy import VECTOR
from sqlalchemy.dialects.postgresql import JSONB


def _column(name: str, kind: sa.types.TypeEngine, comment: str, key: bool = False) -> sa.Column:
    return sa.Column(
        name, kind, primary_key=key, autoincrement=False, nullable=False, comment=comment
    )


def _of_image_in_build() -> list[sa.schema.SchemaItem]:
    return [
        _column("build_id", sa.Integer(), "builds.id", key=True),
        _column("image_id", sa.Integer(), "images.id", key=True),
        sa.ForeignKeyConstraint(
            ["build_id", "image_id"],
            ["build_images.build_id", "build_images.image_id"],
            ondelete="CASCADE",
        ),
    ]


def upgrade() -> None:
    op.create_table(
        "patch_grids",
        *_of_image_in_build(),
        _column("bands", sa.Integer(), "Number of bands in the image"),
        _column("is_strokes", sa.Boolean(), "Labelled with strokes rather than whole regions"),
        _column("quota", sa.Integer(), "The most pixel samples that were asked of the image"),
        _column(
            "arrays", sa.LargeBinary(), "The tokens and a small copy of the image, as NumPy .npz"
        ),
        comment="Tokens of the training images that the pixel step learns from",
    )
    op.create_table(
        "pixel_samples",
        *_of_image_in_build(),
        _column("sample", sa.Integer(), "Number within the image, in random order", key=True),
        _column("x", sa.Integer(), "Column, in pixels of the upright image"),
        _column("y", sa.Integer(), "Row"),
        _column(
            "class_id", sa.Integer(), "classes.id, or 65535 for an unlabelled pixel among strokes"
        ),
        _column("weight", sa.REAL(), "Labelled pixels that it stands for"),
        _column(
            "rim", sa.REAL(), "0 in the middle of an object to 1 at its outline, or -1 if unknown"
        ),
        _column("responses", VECTOR(), "Responses of the filter bank"),
        comment="Pixels drawn from training images, for the pixel step",
    )
    op.create_table(
        "pixel_models",
        _column("build_id", sa.Integer(), "builds.id", key=True),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], ondelete="CASCADE"),
        _column("source", sa.Text(), "Digest of the rows that it was fitted on"),
        _column("summary", JSONB(), "What held-out pixels chose, and how each class scored"),
        _column("arrays", sa.LargeBinary(), "The networks' weights, as NumPy .npz"),
        comment="What the pixel step has fitted on a build's pixel samples",
    )
    # These don't compress, and trying would be slow.
    op.execute("ALTER TABLE patch_grids ALTER arrays SET STORAGE EXTERNAL")
    op.execute("ALTER TABLE pixel_models ALTER arrays SET STORAGE EXTERNAL")


def downgrade() -> None:
    op.execute("DROP TABLE pixel_models, pixel_samples, patch_grids")
