-- Rules that hold whoever writes, and the views that users query.

CREATE FUNCTION forget_derived_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'masks' THEN
        DELETE FROM build_images WHERE image_id = NEW.image_id;
    ELSIF TG_TABLE_NAME = 'images' THEN
        DELETE FROM build_images WHERE image_id = NEW.id;
    ELSE
        DELETE FROM hsn_classifiers WHERE build_id = OLD.build_id;
        DELETE FROM superpixel_features WHERE build_id = OLD.build_id AND image_id = OLD.image_id;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER new_mask AFTER INSERT ON masks
    FOR EACH ROW EXECUTE FUNCTION forget_derived_rows();
CREATE TRIGGER new_split AFTER UPDATE OF split ON images
    FOR EACH ROW WHEN (OLD.split <> NEW.split) EXECUTE FUNCTION forget_derived_rows();
CREATE TRIGGER left_build AFTER DELETE ON build_images
    FOR EACH ROW EXECUTE FUNCTION forget_derived_rows();

-- Searches read these vectors by the thousand, so they stay in their rows.
ALTER TABLE exemplars ALTER embedding SET STORAGE PLAIN;
ALTER TABLE superpixel_features ALTER value SET STORAGE PLAIN;
ALTER TABLE global_descriptors ALTER gist SET STORAGE PLAIN, ALTER colour SET STORAGE PLAIN,
    ALTER pyramid_sketch SET STORAGE PLAIN, ALTER gist_sketch SET STORAGE PLAIN;
ALTER TABLE pair_histograms ALTER counts SET STORAGE EXTENDED;

INSERT INTO features (id, name, dimensions) VALUES
    (0, 'shape_mask', 64), (1, 'box_size', 2), (2, 'area', 1), (3, 'position_mask', 64),
    (4, 'top_height', 1), (5, 'textons', 100), (6, 'textons_dilated', 100), (7, 'sift', 100),
    (8, 'sift_dilated', 100), (9, 'sift_left', 100), (10, 'sift_right', 100),
    (11, 'sift_top', 100), (12, 'sift_bottom', 100), (13, 'colour_mean', 3),
    (14, 'colour_spread', 3), (15, 'colour_histogram', 33), (16, 'colour_histogram_dilated', 33),
    (17, 'thumbnail', 192), (18, 'thumbnail_masked', 192), (19, 'gist', 320);

CREATE VIEW image_labels AS
SELECT i.id AS image_id, i.name AS image, i.split, c.name AS label, l.pixels,
       l.pixels::float8 / i.width / i.height AS share
FROM image_classes l JOIN images i ON i.id = l.image_id JOIN classes c ON c.id = l.class_id;
COMMENT ON VIEW image_labels IS 'Each class in each stored image, with its share of the image';

CREATE VIEW class_frequency AS
SELECT c.name AS label, count(l.label) AS images, coalesce(sum(l.pixels), 0) AS pixels,
       coalesce(sum(l.pixels) / sum(sum(l.pixels)) OVER (), 0)::float8 AS share
FROM classes c LEFT JOIN image_labels l ON l.label = c.name AND l.split = 'train'
GROUP BY c.name;
COMMENT ON VIEW class_frequency IS 'Training images and pixels of each class';

CREATE VIEW image_cooccurrence AS
SELECT a.label, b.label AS other, count(*) AS images, count(*)::float8 / f.images AS probability
FROM image_labels a
JOIN image_labels b ON b.image_id = a.image_id AND b.label <> a.label
JOIN class_frequency f ON f.label = a.label
WHERE a.split = 'train'
GROUP BY a.label, b.label, f.images;
COMMENT ON VIEW image_cooccurrence IS
    'Training images with both classes; probability = P(other in the image | label in it)';

CREATE VIEW class_adjacency AS
SELECT build_id, side.class_id, side.neighbour_id, sum(pairs) AS pairs, sum(side.above) AS above,
       sum(pairs)::float8 / sum(sum(pairs)) OVER (PARTITION BY build_id, side.class_id) AS probability
FROM pair_histograms h,
     LATERAL (VALUES (h.class_id, h.neighbour_id, h.above), (h.neighbour_id, h.class_id, h.below))
         AS side (class_id, neighbour_id, above)
GROUP BY build_id, side.class_id, side.neighbour_id;
COMMENT ON VIEW class_adjacency IS
    'Adjacent training superpixels by build and class id, each pair counted from both sides';

CREATE VIEW label_cooccurrence AS
SELECT c.name AS label, n.name AS neighbour, a.pairs, a.probability
FROM class_adjacency a
JOIN classes c ON c.id = a.class_id JOIN classes n ON n.id = a.neighbour_id
WHERE a.build_id = (SELECT id FROM builds WHERE name = 'slico100' AND active);
COMMENT ON VIEW label_cooccurrence IS
    'Adjacent training superpixels of slico100; probability = P(neighbour | label), as in the MRF';

CREATE VIEW label_above AS
SELECT c.name AS above, n.name AS below, a.above AS pairs, a.above::float8 / a.pairs AS share
FROM class_adjacency a
JOIN classes c ON c.id = a.class_id JOIN classes n ON n.id = a.neighbour_id
WHERE a.build_id = (SELECT id FROM builds WHERE name = 'slico100' AND active)
  AND a.class_id <> a.neighbour_id AND a.above > 0;
COMMENT ON VIEW label_above IS
    'Adjacent superpixels of slico100 with one above the other; share is of all their pairs';

CREATE VIEW feature_statistics AS
WITH build AS (
    SELECT id FROM builds WHERE name = 'slico100' AND active
), by_class AS MATERIALIZED (
    SELECT class_id, sum(superpixels) AS n, sum(sums) AS sums, sum(squares)::real[] AS squares
    FROM class_moments WHERE build_id = (SELECT id FROM build) GROUP BY class_id
), places AS (
    SELECT *, (sum(dimensions) OVER (ORDER BY id) - dimensions + 1)::int AS start FROM features
), by_feature AS (
    SELECT class_id, f.id, f.name, n, subvector(sums, f.start, f.dimensions) AS total,
           squares[f.id + 1]::float8 AS square
    FROM by_class, places f
), with_rest AS (
    SELECT *, nullif(sum(n) OVER feature - n, 0) AS rest_n, sum(total) OVER feature - total AS rest,
           sum(square) OVER feature - square AS rest_square
    FROM by_feature WINDOW feature AS (PARTITION BY id)
), moments AS (
    SELECT class_id, id, name, n,
           ARRAY(SELECT (v / n)::real FROM unnest(total::real[]) v) AS mean,
           greatest(square / n - (vector_norm(total) / n) ^ 2, 0) AS variance,
           greatest(rest_square / rest_n - (vector_norm(rest) / rest_n) ^ 2, 0) AS rest_variance,
           (SELECT sum((v / n - w / rest_n) ^ 2) FROM unnest(total::real[], rest::real[]) u (v, w)) AS gap
    FROM with_rest
)
SELECT c.name AS label, m.name AS feature, m.n AS superpixels, m.mean, sqrt(m.variance) AS spread,
       r.radius, m.gap / nullif(m.variance + m.rest_variance, 0) AS separation
FROM moments m
JOIN classes c ON c.id = m.class_id
JOIN feature_radii r ON r.feature_id = m.id AND r.build_id = (SELECT id FROM build);
COMMENT ON VIEW feature_statistics IS
    'For each class and feature of slico100: mean, RMS distance from it, search radius, and '
    'Fisher''s ratio of the class against the rest';

CREATE FUNCTION similar_images(image_name text, how_many integer DEFAULT 10)
RETURNS TABLE (image text, image_id integer, split text, rank bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    build integer := (SELECT b.id FROM builds b WHERE b.name = 'slico100' AND b.active);
    matches integer[] := ARRAY(
        SELECT i.id FROM images i WHERE image_name IN (i.name, i.name || '#' || i.id));
BEGIN
    IF build IS NULL THEN
        RAISE 'similar_images needs the build slico100. Run `superdb build slico100`';
    ELSIF cardinality(matches) = 0 THEN
        RAISE 'no image is named %', image_name;
    ELSIF cardinality(matches) > 1 THEN
        RAISE 'several images are named %. Add # and one of their ids: %', image_name, matches;
    END IF;
    RETURN QUERY
    WITH ranks AS (
        SELECT d.image_id,
               rank() OVER (ORDER BY d.pyramid <-> q.pyramid) AS by_pyramid,
               rank() OVER (ORDER BY d.gist <-> q.gist) AS by_gist,
               rank() OVER (ORDER BY d.colour <-> q.colour) AS by_colour
        FROM global_descriptors d JOIN global_descriptors q USING (build_id)
        WHERE build_id = build AND q.image_id = matches[1] AND d.image_id <> q.image_id
    )
    SELECT i.name, i.id, i.split, row_number() OVER (
        ORDER BY least(by_pyramid, by_gist, by_colour), by_pyramid + by_gist + by_colour, i.id)
    FROM ranks r JOIN images i ON i.id = r.image_id
    ORDER BY 4 LIMIT how_many;
END $$;
COMMENT ON FUNCTION similar_images IS
    'The stored images most like the named one, by their best rank in three global descriptors';

CREATE VIEW parsed_labels AS
SELECT p.id AS parse_id, p.name AS photo, p.path, c.name AS label, count(*) AS segments,
       sum(s.pixels)::float8 / p.width / p.height AS share,
       sum(s.confidence * s.pixels) / sum(s.pixels) AS confidence
FROM parses p JOIN parse_segments s ON s.parse_id = p.id JOIN classes c ON c.id = s.class_id
GROUP BY p.id, c.name;
COMMENT ON VIEW parsed_labels IS 'Each class in each saved parse, with its share of the photo';

CREATE VIEW parsed_neighbours AS
SELECT p.id AS parse_id, p.name AS photo, p.path, c.name AS label, n.name AS neighbour, t.length
FROM parses p JOIN parse_contacts t ON t.parse_id = p.id
JOIN classes c ON c.id = t.class_id JOIN classes n ON n.id = t.neighbour_id;
COMMENT ON VIEW parsed_neighbours IS
    'Classes that touch in each saved parse, with the length of their border in pixels';
