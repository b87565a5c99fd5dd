"""Where each label came from and what it was based on; guesses; remembered options."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

_PNG = "16-bit PNG of class ids, upright; 65535 is unlabelled"
_OBJECTS = "A number for each pixel, 0 outside objects: little-endian int32, deflated"
_MEANINGS = "The class id that each name in the file stood for"

# A file's last reading became a revision, unless the file had only moved.
_LAST_READINGS = """
    UPDATE mask_files f SET name = i.name, meanings = '{}', ignored = '{}', png = (
        SELECT png FROM masks m WHERE m.image_id = f.image_id
        ORDER BY (m.origin = f.path)::int * revision DESC,
                 (m.origin IN (SELECT path FROM mask_files o WHERE o.image_id = f.image_id
                               AND o.regions_sha256 = f.regions_sha256
                               AND o.class_ids = f.class_ids)
                 )::int * revision DESC,
                 revision
        LIMIT 1)
    FROM images i WHERE i.id = f.image_id"""

# Fitted classifiers go at the commit. Locking their rows sooner could block a reader that the
# change itself is waiting for.
_TRIGGERS = """
    CREATE OR REPLACE FUNCTION forget_derived_rows() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        IF TG_TABLE_NAME = 'masks' THEN
            DELETE FROM build_images WHERE image_id = NEW.image_id;
        ELSIF TG_TABLE_NAME = 'images' THEN
            DELETE FROM build_images WHERE image_id = NEW.id;
        ELSIF TG_NAME = 'outdated_classifiers' THEN
            DELETE FROM hsn_classifiers WHERE build_id = OLD.build_id;
        ELSE
            DELETE FROM superpixel_features
            WHERE build_id = OLD.build_id AND image_id = OLD.image_id;
        END IF;
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER outdated_classifiers AFTER DELETE ON build_images
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION forget_derived_rows()"""


def _column(name: str, kind: sa.types.TypeEngine, comment: str, null: bool = False) -> sa.Column:
    return sa.Column(name, kind, nullable=null, comment=comment)


def _moment(name: str, comment: str) -> sa.Column:
    kind, now = sa.DateTime(timezone=True), sa.func.now()
    return sa.Column(name, kind, nullable=False, server_default=now, comment=comment)


def _drop_unless_a_view_needs_it(table: str, column: str) -> None:
    op.execute(
        f"""DO $$ BEGIN ALTER TABLE {table} DROP COLUMN {column};
            EXCEPTION WHEN dependent_objects_still_exist THEN
                ALTER TABLE {table} ALTER {column} DROP NOT NULL;
            END $$"""
    )


def upgrade() -> None:
    _upgrade_masks()
    _upgrade_mask_files()
    _upgrade_classes()
    op.create_table(
        "guesses",
        sa.Column("id", sa.Integer(), sa.Identity(), primary_key=True, comment="Counts from 1"),
        _column("pixel_sha256", sa.Text(), "Digest of the photo's pixels, as in images"),
        _column("sha256", sa.Text(), "Digest of this row, so that each guess is kept once"),
        _column("png", sa.LargeBinary(), _PNG),
        _column("objects", sa.LargeBinary(), _OBJECTS, null=True),
        _column("meanings", JSONB(), _MEANINGS),
        _moment("written_at", "When it was last written"),
        sa.UniqueConstraint("pixel_sha256", "sha256"),
        comment="What the parses that were written to files draw. Never evidence",
    )
    op.create_table(
        "ingest_options",
        sa.Column("path", sa.Text(), primary_key=True, comment="The folder or file ingested"),
        _column("options", JSONB(), "By name, as Collection.ingest takes them"),
        comment="The options that a later ingest of the same path uses again",
    )
    op.create_index("ix_images_sha256", "images", ["sha256"])
    op.execute(_TRIGGERS)


def _upgrade_masks() -> None:
    for column in (
        _column("previous", sa.Integer(), "The revision that it replaced", null=True),
        _column("objects", sa.LargeBinary(), _OBJECTS, null=True),
        _column(
            "drawn_png",
            sa.LargeBinary(),
            "As png, with merged and deleted classes still in it; null if it had none",
            null=True,
        ),
    ):
        op.add_column("masks", column)
    op.execute("UPDATE masks SET previous = revision - 1 WHERE revision > 1")


def _upgrade_mask_files() -> None:
    required = (
        _column("name", sa.Text(), "What the image is called there", null=True),
        _column("png", sa.LargeBinary(), _PNG, null=True),
        _column("meanings", JSONB(), _MEANINGS, null=True),
        _column("ignored", ARRAY(sa.Text()), "The values of --ignore", null=True),
    )
    for column in (
        *required,
        _column("objects", sa.LargeBinary(), _OBJECTS, null=True),
        _column("split", sa.Text(), "Its layout's split; empty if none, null if unknown", True),
        _moment("read_at", "When it first said this"),
        sa.Column("id", sa.Integer(), sa.Identity(), nullable=False, comment="Grows with time"),
    ):
        op.add_column("mask_files", column)
    op.drop_constraint("mask_files_pkey", "mask_files")
    op.create_primary_key("mask_files_pkey", "mask_files", ["image_id", "id"])
    op.create_table_comment("mask_files", "Each thing that an annotation file has said of an image")
    op.execute(_LAST_READINGS)
    for column in required:
        op.alter_column("mask_files", column.name, nullable=False)
    op.create_index("ix_mask_files_name", "mask_files", ["name"])
    _drop_unless_a_view_needs_it("mask_files", "regions_sha256")
    _drop_unless_a_view_needs_it("mask_files", "class_ids")


def _upgrade_classes() -> None:
    op.create_table(
        "retired_classes",
        sa.Column(
            "id",
            sa.Integer(),
            primary_key=True,
            autoincrement=False,
            comment="Its id, which no other class is ever given",
        ),
        _column("name", sa.Text(), "Its last name"),
        _column("colour", sa.Text(), "#rrggbb, if it had one of its own", null=True),
        _column("successor_id", sa.Integer(), "The class it was merged into, if any", null=True),
        comment="Classes that were merged or deleted, and can be restored",
    )
    op.drop_constraint("class_aliases_class_id_fkey", "class_aliases")
    op.alter_column("class_aliases", "class_id", comment="classes.id, or retired_classes.id")
    op.execute(
        """INSERT INTO retired_classes (id, name, successor_id)
           SELECT former_id, name, class_id FROM class_aliases WHERE former_id IS NOT NULL
           ON CONFLICT DO NOTHING;
           UPDATE class_aliases SET class_id = former_id WHERE former_id IS NOT NULL"""
    )
    _drop_unless_a_view_needs_it("class_aliases", "former_id")


def downgrade() -> None:
    op.execute(
        """DROP TRIGGER outdated_classifiers ON build_images;
           DROP INDEX ix_images_sha256;
           ALTER TABLE class_aliases ADD IF NOT EXISTS former_id integer;
           UPDATE class_aliases SET former_id = r.id, class_id = coalesce(r.successor_id, -1)
           FROM retired_classes r WHERE r.id = class_id;
           DELETE FROM class_aliases WHERE class_id NOT IN (SELECT id FROM classes);
           ALTER TABLE class_aliases
               ADD FOREIGN KEY (class_id) REFERENCES classes ON DELETE CASCADE;
           DROP TABLE guesses, ingest_options, retired_classes;
           DELETE FROM mask_files;
           ALTER TABLE mask_files DROP name, DROP png, DROP meanings, DROP ignored, DROP objects,
               DROP split, DROP read_at, DROP id, ADD PRIMARY KEY (image_id, path),
               ADD IF NOT EXISTS regions_sha256 text NOT NULL,
               ADD IF NOT EXISTS class_ids integer[] NOT NULL;
           ALTER TABLE masks DROP previous, DROP objects, DROP drawn_png"""
    )
