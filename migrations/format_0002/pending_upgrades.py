"""The list of work that a migration leaves to `workflows/upgrade.py`."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "pending_upgrades",
        sa.Column("name", sa.Text(), primary_key=True, comment="Names the step"),
        comment="Steps of an upgrade that SQL can't do. superdb does them when it next opens",
    )
    op.execute(
        """INSERT INTO pending_upgrades
           SELECT unnest(ARRAY['image facts', 'builds', 'object measurements'])
           WHERE EXISTS (SELECT FROM images)"""
    )


def downgrade() -> None:
    op.drop_table("pending_upgrades")
