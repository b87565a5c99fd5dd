"""The objects of stored masks and of saved parses, with their measurements."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

_MEASUREMENTS = """o.area, o.perimeter, o.major_axis, o.minor_axis, unit, o.centroid_x,
    o.centroid_y, o.map_x, o.map_y, o.x AS box_x, o.y AS box_y, o.width AS box_width,
    o.height AS box_height, o.means, o.touches_edge"""

_VIEWS = f"""
CREATE VIEW image_objects AS
SELECT i.id AS image_id, i.name AS image, i.split, o.object, c.name AS label, {_MEASUREMENTS}
FROM mask_objects o JOIN mask_scales USING (image_id)
JOIN images i ON i.id = o.image_id JOIN classes c ON c.id = o.class_id
WHERE lower(c.name) <> 'background';
COMMENT ON VIEW image_objects IS 'Each object in each stored mask, measured in the image''s unit';

CREATE VIEW image_areas AS
SELECT i.id AS image_id, i.name AS image, i.split, c.name AS label,
       coalesce(l.pixels, 0) * s.pixel_area AS area, s.unit,
       coalesce(l.pixels::float8 / sum(l.pixels) OVER whole, 0) AS share,
       coalesce(o.count, 0) AS count
FROM images i JOIN mask_scales s ON s.image_id = i.id CROSS JOIN classes c
LEFT JOIN image_classes l ON l.image_id = i.id AND l.class_id = c.id
LEFT JOIN (SELECT image_id, label, count(*) FROM image_objects GROUP BY 1, 2) o
    ON o.image_id = i.id AND o.label = c.name
WINDOW whole AS (PARTITION BY i.id, i.name, i.split);
COMMENT ON VIEW image_areas IS
    'Each class''s area, share of the labelled pixels and count of objects in each stored mask';

CREATE VIEW parsed_objects AS
SELECT p.id AS parse_id, p.name AS photo, p.path, p.slice, o.object, c.name AS label,
       {_MEASUREMENTS}, o.confidence
FROM parse_objects o JOIN parses p ON p.id = o.parse_id JOIN classes c ON c.id = o.class_id;
COMMENT ON VIEW parsed_objects IS 'Each object in each saved parse, measured in the image''s unit';

CREATE VIEW parsed_areas AS
SELECT p.id AS parse_id, p.name AS photo, p.path, p.slice, c.name AS label,
       coalesce(s.pixels, 0) * p.pixel_area AS area, p.unit,
       coalesce(s.pixels::float8 / sum(s.pixels) OVER whole, 0) AS share,
       coalesce(o.count, 0) AS count
FROM parses p CROSS JOIN classes c
LEFT JOIN (SELECT parse_id, class_id, sum(pixels) AS pixels FROM parse_segments GROUP BY 1, 2) s
    ON s.parse_id = p.id AND s.class_id = c.id
LEFT JOIN (SELECT parse_id, class_id, count(*) FROM parse_objects GROUP BY 1, 2) o
    ON o.parse_id = p.id AND o.class_id = c.id
WINDOW whole AS (PARTITION BY p.id, p.name, p.path);
COMMENT ON VIEW parsed_areas IS
    'Each class''s area, share of the pixels with data and count of objects in each saved parse';
"""

# A parse of format 0001 kept only its segments, so their other measurements stay null.
_OLD_PARSES = """
INSERT INTO parse_objects (
    parse_id, object, class_id, pixels, area, confidence, x, y, width, height, touches_edge)
SELECT p.id, row_number() OVER (PARTITION BY p.id ORDER BY s.y, s.x, s.segment), s.class_id,
       s.pixels, s.pixels, s.confidence, s.x, s.y, s.width, s.height,
       0 IN (s.x, s.y, p.width - s.x - s.width, p.height - s.y - s.height)
FROM parse_segments s JOIN parses p ON p.id = s.parse_id JOIN classes c ON c.id = s.class_id
WHERE lower(c.name) <> 'background'"""

_AREA = "Of one pixel, in the unit squared"
_UNIT = "Of length, such as um or m; px where the file has no scale"


def _column(name: str, kind: object, comment: str, nullable: bool = False) -> sa.Column:
    return sa.Column(name, kind, nullable=nullable, comment=comment)  # type: ignore[arg-type]


def _measured() -> list[sa.schema.SchemaItem]:
    return [
        _column("object", sa.BigInteger, "Its number in the image"),
        _column("class_id", sa.Integer, "classes.id"),
        _column("pixels", sa.BigInteger, "How many pixels it has"),
        _column("area", sa.Double, "In the image's unit, squared"),
        _column("perimeter", sa.REAL, "In the image's unit", True),
        _column("major_axis", sa.REAL, "Of the ellipse with its moments, in that unit", True),
        _column("minor_axis", sa.REAL, "Of the same ellipse", True),
        _column("centroid_x", sa.REAL, "In pixels; the first pixel's centre is 0", True),
        _column("centroid_y", sa.REAL, "In pixels, from the top", True),
        _column("map_x", sa.Double, "The centroid in the image's projection", True),
        _column("map_y", sa.Double, "The centroid in the image's projection", True),
        _column("means", ARRAY(sa.Double), "Of each band's own values", True),
        _column("touches_edge", sa.Boolean, "Whether it may go on beyond the image"),
        _column("x", sa.Integer, "Left edge of the bounding box, in pixels of the upright image"),
        _column("y", sa.Integer, "Top edge of the bounding box"),
        _column("width", sa.Integer, "Width of the bounding box"),
        _column("height", sa.Integer, "Height of the bounding box"),
        sa.ForeignKeyConstraint(["class_id"], ["classes.id"], ondelete="CASCADE"),
    ]


def upgrade() -> None:
    op.create_table(
        "mask_scales",
        _column("image_id", sa.Integer, "images.id"),
        _column("pixel_area", sa.Double, _AREA),
        _column("unit", sa.Text, _UNIT),
        sa.ForeignKeyConstraint(["image_id"], ["images.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image_id"),
        comment="The unit that each current mask was measured in",
    )
    op.create_table(
        "mask_objects",
        _column("image_id", sa.Integer, "images.id"),
        *_measured(),
        _column(
            "numbered", sa.Boolean, "Told apart by the annotation, not just a connected region"
        ),
        sa.ForeignKeyConstraint(["image_id"], ["mask_scales.image_id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image_id", "object", "class_id"),
        comment="The objects and other connected regions of each image's current mask",
    )
    op.execute(
        "CREATE INDEX mask_objects_numbered ON mask_objects (class_id, image_id, object)"
        " WHERE numbered"
    )
    op.create_table(
        "parse_objects",
        _column("parse_id", sa.Integer, "parses.id"),
        *_measured(),
        _column("confidence", sa.REAL, "Mean over its pixels, 0 to 1"),
        sa.ForeignKeyConstraint(["parse_id"], ["parses.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("parse_id", "object", "class_id"),
        comment="The objects of a saved parse",
    )
    for column in (
        sa.Column("pixel_area", sa.Double, nullable=False, server_default="1", comment=_AREA),
        sa.Column("unit", sa.Text, nullable=False, server_default="px", comment=_UNIT),
        _column("slice", sa.Integer, "In a stack, which is saved slice by slice; from 1", True),
    ):
        op.add_column("parses", column)
    op.execute(_OLD_PARSES)
    op.execute(_VIEWS)


def downgrade() -> None:
    op.execute("DROP VIEW image_areas, image_objects, parsed_areas, parsed_objects")
    op.execute("DROP TABLE parse_objects, mask_objects, mask_scales")
    op.execute("ALTER TABLE parses DROP pixel_area, DROP unit, DROP slice")
