"""Nearly equal exemplars are indexed once."""

import sqlalchemy as sa
from alembic import op

# The indexes are not part of the format: superdb makes those that are missing.
_DROP_VECTOR_INDEXES = r"""
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT to_regclass('exemplars_' || id || '_embedding') FROM builds LOOP
            CONTINUE WHEN name IS NULL;
            EXECUTE 'DROP INDEX ' || name;
        END LOOP;
    END $$"""


def upgrade() -> None:
    op.execute(_DROP_VECTOR_INDEXES)
    op.add_column(
        "exemplars",
        sa.Column(
            "crowd",
            sa.Uuid(),
            nullable=False,
            server_default=sa.text("gen_random_uuid()"),
            comment="Shared by exemplars that are nearly equal",
        ),
    )
    op.add_column(
        "exemplars",
        sa.Column(
            "indexed",
            sa.Boolean(),
            nullable=False,
            server_default=sa.true(),
            comment="Whether it stands for its crowd in the HNSW index",
        ),
    )
    op.execute("CREATE INDEX exemplar_followers ON exemplars (crowd) WHERE NOT indexed")
    op.execute(
        """CREATE FUNCTION replace_crowd_leaders() RETURNS trigger LANGUAGE plpgsql AS $$
           BEGIN
               UPDATE exemplars stored SET indexed = true
               FROM deleted, LATERAL (
                   SELECT build_id, image_id, exemplar FROM exemplars
                   WHERE NOT indexed AND crowd = deleted.crowd AND build_id = deleted.build_id
                   LIMIT 1) heir
               WHERE deleted.indexed AND (stored.build_id, stored.image_id, stored.exemplar)
                                       = (heir.build_id, heir.image_id, heir.exemplar);
               RETURN NULL;
           END $$"""
    )
    op.execute(
        """CREATE TRIGGER leaders_left AFTER DELETE ON exemplars REFERENCING OLD TABLE AS deleted
           FOR EACH STATEMENT EXECUTE FUNCTION replace_crowd_leaders()"""
    )


def downgrade() -> None:
    op.execute("DROP FUNCTION replace_crowd_leaders CASCADE")
    op.drop_column("exemplars", "indexed")
    op.drop_column("exemplars", "crowd")
