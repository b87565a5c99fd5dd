"""Sources, builds, saved parses and their views."""

from pathlib import Path

import pgvector.sqlalchemy
import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "builds",
        sa.Column(
            "id",
            sa.Integer(),
            sa.Identity(always=False),
            nullable=False,
            comment="Changes whenever the build is made again",
        ),
        sa.Column("name", sa.Text(), nullable=False, comment="exemplars, slicoN, graph or hsn"),
        sa.Column(
            "active",
            sa.Boolean(),
            nullable=False,
            comment="False while it is being made to replace the active one",
        ),
        sa.Column(
            "fitted_images",
            sa.Integer(),
            nullable=False,
            comment="Training images in the collection when it was fitted",
        ),
        sa.Column(
            "parameters",
            postgresql.JSONB(astext_type=sa.Text()),
            nullable=False,
            comment="How its rows are made",
        ),
        sa.Column(
            "tuned",
            postgresql.JSONB(astext_type=sa.Text()),
            nullable=False,
            comment="Constants chosen by superdb tune, by method",
        ),
        sa.Column(
            "arrays",
            sa.LargeBinary(),
            nullable=False,
            comment="Dictionaries and other fitted arrays, as NumPy .npz",
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", "active"),
        comment="Sets of rows derived from the sources, for one family of methods",
    )
    op.create_table(
        "classes",
        sa.Column(
            "id",
            sa.Integer(),
            autoincrement=False,
            nullable=False,
            comment="The value in masks and in labels.png",
        ),
        sa.Column("name", sa.Text(), nullable=False, comment="Ingests match classes by this name"),
        sa.Column(
            "colour", sa.Text(), nullable=True, comment="#rrggbb, where the user's files gave one"
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        comment="What a pixel can be labelled as",
    )
    op.create_table(
        "features",
        sa.Column(
            "id", sa.SmallInteger(), autoincrement=False, nullable=False, comment="Counts from 0"
        ),
        sa.Column("name", sa.Text(), nullable=False, comment="Name of the feature"),
        sa.Column("dimensions", sa.Integer(), nullable=False, comment="Length of its vector"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        comment="The 20 local features of a superpixel",
    )
    op.create_table(
        "images",
        sa.Column(
            "id",
            sa.Integer(),
            sa.Identity(always=False),
            nullable=False,
            comment="Number of the image",
        ),
        sa.Column("name", sa.Text(), nullable=False, comment="The file's stem"),
        sa.Column(
            "split",
            sa.Text(),
            nullable=False,
            comment="train, val, test or the user's own. Only train is evidence",
        ),
        sa.Column("width", sa.Integer(), nullable=False, comment="In pixels, upright"),
        sa.Column("height", sa.Integer(), nullable=False, comment="In pixels, upright"),
        sa.Column("sha256", sa.Text(), nullable=False, comment="Digest of the file"),
        sa.Column(
            "pixel_sha256",
            sa.Text(),
            nullable=False,
            comment="Digest of the pixels, equal for twins",
        ),
        sa.Column(
            "added_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
            comment="When it was first stored",
        ),
        sa.Column("data", sa.LargeBinary(), nullable=False, comment="The original file"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", "sha256"),
        comment="Labelled images, each identified by its name and its bytes together",
    )
    op.create_index(op.f("ix_images_pixel_sha256"), "images", ["pixel_sha256"], unique=False)
    op.create_table(
        "parses",
        sa.Column(
            "id",
            sa.Integer(),
            sa.Identity(always=False),
            nullable=False,
            comment="Number of the parse",
        ),
        sa.Column("name", sa.Text(), nullable=False, comment="The file's stem"),
        sa.Column("sha256", sa.Text(), nullable=False, comment="Digest of the photo's pixels"),
        sa.Column("path", sa.Text(), nullable=True, comment="Where the file was"),
        sa.Column("method", sa.Text(), nullable=False, comment="The method that labelled it"),
        sa.Column("width", sa.Integer(), nullable=False, comment="In pixels, upright"),
        sa.Column("height", sa.Integer(), nullable=False, comment="In pixels, upright"),
        sa.Column(
            "parsed_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
            comment="When it was parsed",
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name", "sha256"),
        comment="The latest result of parse --save for each photo. Never evidence",
    )
    op.create_table(
        "superpixel_features",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column(
            "class_id",
            sa.Integer(),
            nullable=False,
            comment="The superpixel's class, repeated here to spare searches a join",
        ),
        sa.Column(
            "superpixel", sa.SmallInteger(), nullable=False, comment="superpixels.superpixel"
        ),
        sa.Column("feature_id", sa.SmallInteger(), nullable=False, comment="features.id"),
        sa.Column(
            "cell",
            sa.Integer(),
            nullable=False,
            comment="Nearest k-means centre; no two features share a number",
        ),
        sa.Column(
            "value",
            pgvector.sqlalchemy.halfvec.HALFVEC(),
            nullable=False,
            comment="The feature's vector",
        ),
        comment="One row for each superpixel and feature",
        postgresql_partition_by="LIST (build_id)",
    )
    op.create_index(
        "ix_superpixel_features_image",
        "superpixel_features",
        ["image_id", "feature_id"],
        unique=False,
    )
    op.create_table(
        "build_images",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column(
            "serial",
            sa.BigInteger(),
            sa.Identity(always=False),
            nullable=False,
            comment="Grows with each row, so caches see changes",
        ),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("build_id", "image_id"),
        comment="The images in a build. A row commits with all it stands for",
    )
    op.create_index(op.f("ix_build_images_image_id"), "build_images", ["image_id"], unique=False)
    op.create_table(
        "class_aliases",
        sa.Column("name", sa.Text(), nullable=False, comment="The former name"),
        sa.Column("class_id", sa.Integer(), nullable=False, comment="The class it now means"),
        sa.Column(
            "former_id",
            sa.Integer(),
            nullable=True,
            comment="A merged class's id, which is never given out again",
        ),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("name"),
        comment="Names of renamed and merged classes, which files may still use",
    )
    op.create_table(
        "feature_radii",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("feature_id", sa.SmallInteger(), nullable=False, comment="features.id"),
        sa.Column("radius", sa.REAL(), nullable=False, comment="Euclidean distance"),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["feature_id"],
            ["features.id"],
        ),
        sa.PrimaryKeyConstraint("build_id", "feature_id"),
        comment="How near two superpixels must be to vote for one another",
    )
    op.create_table(
        "hsn_classifiers",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("segmentation", sa.Text(), nullable=False, comment="A to F"),
        sa.Column(
            "fold",
            sa.Integer(),
            nullable=False,
            comment="The share of images left out so that they can be scored; -1 for none",
        ),
        sa.Column(
            "contents",
            sa.Text(),
            nullable=False,
            comment="Identifies the images that the build had then",
        ),
        sa.Column(
            "arrays",
            sa.LargeBinary(),
            nullable=False,
            comment="Support vectors, weights and calibration, as NumPy .npz",
        ),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("build_id", "segmentation", "fold"),
        comment="HSN's SVMs, fitted when they are next needed",
    )
    op.create_table(
        "image_classes",
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column("class_id", sa.Integer(), nullable=False, comment="classes.id"),
        sa.Column("pixels", sa.Integer(), nullable=False, comment="How many pixels have the class"),
        sa.ForeignKeyConstraint(
            ["class_id"],
            ["classes.id"],
        ),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image_id", "class_id"),
        comment="The classes in each image's current mask",
    )
    op.create_index(op.f("ix_image_classes_class_id"), "image_classes", ["class_id"], unique=False)
    op.create_table(
        "mask_files",
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column("path", sa.Text(), nullable=False, comment="Where the file was"),
        sa.Column(
            "regions_sha256",
            sa.Text(),
            nullable=False,
            comment="Digest of its regions, whatever their numbering",
        ),
        sa.Column(
            "class_ids",
            postgresql.ARRAY(sa.Integer()),
            nullable=False,
            comment="Their classes, in order of first pixel",
        ),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image_id", "path"),
        comment="What each annotation file said when it was last read",
    )
    op.create_table(
        "masks",
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column("revision", sa.Integer(), nullable=False, comment="Counts from 1"),
        sa.Column(
            "origin",
            sa.Text(),
            nullable=False,
            comment="The file it came from, or what made it in superdb",
        ),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("now()"),
            nullable=False,
            comment="When it was stored",
        ),
        sa.Column(
            "png",
            sa.LargeBinary(),
            nullable=False,
            comment="16-bit PNG of class ids, upright; 65535 is unlabelled",
        ),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image_id", "revision"),
        comment="Every revision of an image's labels. The highest is current",
    )
    op.create_table(
        "parse_contacts",
        sa.Column("parse_id", sa.Integer(), nullable=False, comment="parses.id"),
        sa.Column("class_id", sa.Integer(), nullable=False, comment="classes.id"),
        sa.Column("neighbour_id", sa.Integer(), nullable=False, comment="classes.id"),
        sa.Column(
            "length", sa.Integer(), nullable=False, comment="Of their common border, in pixels"
        ),
        sa.ForeignKeyConstraint(
            ["class_id"],
            ["classes.id"],
        ),
        sa.ForeignKeyConstraint(
            ["neighbour_id"],
            ["classes.id"],
        ),
        sa.ForeignKeyConstraint(["parse_id"], ["parses.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("parse_id", "class_id", "neighbour_id"),
        comment="Classes that touch in a saved parse, in both orders",
    )
    op.create_table(
        "parse_segments",
        sa.Column("parse_id", sa.Integer(), nullable=False, comment="parses.id"),
        sa.Column("segment", sa.Integer(), nullable=False, comment="Number within the parse"),
        sa.Column("class_id", sa.Integer(), nullable=False, comment="classes.id"),
        sa.Column("pixels", sa.Integer(), nullable=False, comment="Its area"),
        sa.Column("confidence", sa.REAL(), nullable=False, comment="Mean over its pixels, 0 to 1"),
        sa.Column(
            "x",
            sa.Integer(),
            nullable=False,
            comment="Left edge of the bounding box, in pixels of the upright image",
        ),
        sa.Column("y", sa.Integer(), nullable=False, comment="Top edge of the bounding box"),
        sa.Column("width", sa.Integer(), nullable=False, comment="Width of the bounding box"),
        sa.Column("height", sa.Integer(), nullable=False, comment="Height of the bounding box"),
        sa.ForeignKeyConstraint(
            ["class_id"],
            ["classes.id"],
        ),
        sa.ForeignKeyConstraint(["parse_id"], ["parses.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("parse_id", "segment"),
        comment="Adjacent pixels of one label in a saved parse",
    )
    op.create_table(
        "adjacent_pairs",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column(
            "superpixel", sa.Integer(), nullable=False, comment="The one with the lower number"
        ),
        sa.Column(
            "neighbour", sa.Integer(), nullable=False, comment="The one with the higher number"
        ),
        sa.Column(
            "distances",
            pgvector.sqlalchemy.halfvec.HALFVEC(dim=20),
            nullable=False,
            comment="Between them, for each feature",
        ),
        sa.ForeignKeyConstraint(
            ["build_id", "image_id"],
            ["build_images.build_id", "build_images.image_id"],
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("build_id", "image_id", "superpixel", "neighbour"),
        comment="Training superpixels that touch, each pair once",
        postgresql_partition_by="LIST (build_id)",
    )
    op.create_table(
        "class_moments",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column("class_id", sa.Integer(), nullable=False, comment="classes.id"),
        sa.Column("superpixels", sa.Integer(), nullable=False, comment="How many superpixels"),
        sa.Column(
            "squares",
            pgvector.sqlalchemy.vector.VECTOR(dim=20),
            nullable=False,
            comment="Sum of squared lengths, by feature",
        ),
        sa.Column(
            "sums",
            pgvector.sqlalchemy.vector.VECTOR(dim=1708),
            nullable=False,
            comment="Sum of the features, end to end",
        ),
        sa.ForeignKeyConstraint(
            ["build_id", "image_id"],
            ["build_images.build_id", "build_images.image_id"],
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("build_id", "image_id", "class_id"),
        comment="superpixel_features, summed by image and class",
        postgresql_partition_by="LIST (build_id)",
    )
    op.create_table(
        "exemplars",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column("exemplar", sa.Integer(), nullable=False, comment="Number within the image"),
        sa.Column(
            "region",
            sa.Integer(),
            nullable=False,
            comment="Number of the connected labelled region that it is part of",
        ),
        sa.Column("class_id", sa.Integer(), nullable=False, comment="classes.id"),
        sa.Column("area", sa.REAL(), nullable=False, comment="Share of the image, 0 to 1"),
        sa.Column(
            "embedding",
            pgvector.sqlalchemy.halfvec.HALFVEC(),
            nullable=False,
            comment="Mean token, of length 1",
        ),
        sa.Column(
            "x",
            sa.Integer(),
            nullable=False,
            comment="Left edge of the bounding box, in pixels of the upright image",
        ),
        sa.Column("y", sa.Integer(), nullable=False, comment="Top edge of the bounding box"),
        sa.Column("width", sa.Integer(), nullable=False, comment="Width of the bounding box"),
        sa.Column("height", sa.Integer(), nullable=False, comment="Height of the bounding box"),
        sa.ForeignKeyConstraint(
            ["build_id", "image_id"],
            ["build_images.build_id", "build_images.image_id"],
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("build_id", "image_id", "exemplar"),
        comment="Parts of labelled regions that look alike to the encoder",
        postgresql_partition_by="LIST (build_id)",
    )
    op.create_table(
        "global_descriptors",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column(
            "is_evidence",
            sa.Boolean(),
            nullable=False,
            comment="Whether the image has labelled training superpixels",
        ),
        sa.Column(
            "pyramid",
            pgvector.sqlalchemy.halfvec.HALFVEC(dim=4200),
            nullable=False,
            comment="Spatial pyramid of 200 SIFT words",
        ),
        sa.Column(
            "gist",
            pgvector.sqlalchemy.halfvec.HALFVEC(dim=960),
            nullable=False,
            comment="Colour GIST",
        ),
        sa.Column(
            "colour",
            pgvector.sqlalchemy.halfvec.HALFVEC(dim=24),
            nullable=False,
            comment="RGB histogram, 8 bins a channel",
        ),
        sa.Column(
            "pyramid_sketch",
            pgvector.sqlalchemy.halfvec.HALFVEC(dim=96),
            nullable=False,
            comment="Principal components, indexed",
        ),
        sa.Column(
            "gist_sketch",
            pgvector.sqlalchemy.halfvec.HALFVEC(dim=96),
            nullable=False,
            comment="Principal components, indexed",
        ),
        sa.ForeignKeyConstraint(
            ["build_id", "image_id"],
            ["build_images.build_id", "build_images.image_id"],
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("build_id", "image_id"),
        comment="Whole-image descriptors, which choose the retrieval set",
        postgresql_partition_by="LIST (build_id)",
    )
    op.create_table(
        "hsn_superpixels",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column("segmentation", sa.Text(), nullable=False, comment="A to F"),
        sa.Column(
            "superpixel",
            sa.Integer(),
            nullable=False,
            comment="Number within the image and segmentation",
        ),
        sa.Column(
            "class_id",
            sa.Integer(),
            nullable=True,
            comment="Its dominant class, if any pixel is labelled",
        ),
        sa.Column(
            "neighbours",
            postgresql.ARRAY(sa.Integer()),
            nullable=False,
            comment="The superpixels that it touches",
        ),
        sa.Column(
            "words",
            pgvector.sqlalchemy.sparsevec.SPARSEVEC(dim=400),
            nullable=False,
            comment="Counts of dense SIFT words",
        ),
        sa.Column(
            "x",
            sa.Integer(),
            nullable=False,
            comment="Left edge of the bounding box, in pixels of the upright image",
        ),
        sa.Column("y", sa.Integer(), nullable=False, comment="Top edge of the bounding box"),
        sa.Column("width", sa.Integer(), nullable=False, comment="Width of the bounding box"),
        sa.Column("height", sa.Integer(), nullable=False, comment="Height of the bounding box"),
        sa.ForeignKeyConstraint(
            ["build_id", "image_id"],
            ["build_images.build_id", "build_images.image_id"],
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("build_id", "image_id", "segmentation", "superpixel"),
        comment="QuickShift superpixels of training images, for HSN",
        postgresql_partition_by="LIST (build_id)",
    )
    op.create_table(
        "pair_histograms",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column("class_id", sa.Integer(), nullable=False, comment="The class with the lower id"),
        sa.Column(
            "neighbour_id",
            sa.Integer(),
            nullable=False,
            comment="The class with the higher or the same id",
        ),
        sa.Column("pairs", sa.Integer(), nullable=False, comment="How many pairs"),
        sa.Column(
            "above",
            sa.Integer(),
            nullable=False,
            comment="Pairs where class_id lies above neighbour_id",
        ),
        sa.Column(
            "below",
            sa.Integer(),
            nullable=False,
            comment="Pairs where class_id lies below neighbour_id",
        ),
        sa.Column(
            "counts",
            pgvector.sqlalchemy.vector.VECTOR(),
            nullable=False,
            comment="Pairs by feature and window of distance",
        ),
        sa.ForeignKeyConstraint(
            ["build_id", "image_id"],
            ["build_images.build_id", "build_images.image_id"],
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("build_id", "image_id", "class_id", "neighbour_id"),
        comment="adjacent_pairs, counted by image and pair of classes",
        postgresql_partition_by="LIST (build_id)",
    )
    op.create_table(
        "superpixels",
        sa.Column("build_id", sa.Integer(), nullable=False, comment="builds.id"),
        sa.Column("image_id", sa.Integer(), nullable=False, comment="images.id"),
        sa.Column("superpixel", sa.Integer(), nullable=False, comment="Number within the image"),
        sa.Column("class_id", sa.Integer(), nullable=False, comment="classes.id"),
        sa.Column("area", sa.REAL(), nullable=False, comment="Share of the image, 0 to 1"),
        sa.Column(
            "x",
            sa.Integer(),
            nullable=False,
            comment="Left edge of the bounding box, in pixels of the upright image",
        ),
        sa.Column("y", sa.Integer(), nullable=False, comment="Top edge of the bounding box"),
        sa.Column("width", sa.Integer(), nullable=False, comment="Width of the bounding box"),
        sa.Column("height", sa.Integer(), nullable=False, comment="Height of the bounding box"),
        sa.ForeignKeyConstraint(
            ["build_id", "image_id"],
            ["build_images.build_id", "build_images.image_id"],
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("build_id", "image_id", "superpixel"),
        comment="Training superpixels that one class covers by half or more",
        postgresql_partition_by="LIST (build_id)",
    )
    views = Path(__file__).with_name("0001_views.sql").read_text(encoding="utf-8")
    op.get_bind().exec_driver_sql(views, execution_options={"no_parameters": True})


def downgrade() -> None:
    op.execute(
        "DROP VIEW parsed_neighbours, parsed_labels, feature_statistics, label_above, "
        "label_cooccurrence, class_adjacency, image_cooccurrence, class_frequency, image_labels"
    )
    op.execute("DROP FUNCTION similar_images, forget_derived_rows CASCADE")
    op.drop_table("superpixels")
    op.drop_table("pair_histograms")
    op.drop_table("hsn_superpixels")
    op.drop_table("global_descriptors")
    op.drop_table("exemplars")
    op.drop_table("class_moments")
    op.drop_table("adjacent_pairs")
    op.drop_table("parse_segments")
    op.drop_table("parse_contacts")
    op.drop_table("masks")
    op.drop_table("mask_files")
    op.drop_table("image_classes")
    op.drop_table("hsn_classifiers")
    op.drop_table("feature_radii")
    op.drop_table("class_aliases")
    op.drop_table("build_images")
    op.drop_table("superpixel_features")
    op.drop_table("parses")
    op.drop_table("images")
    op.drop_table("features")
    op.drop_table("classes")
    op.drop_table("builds")
