"""The patch stage: encodes an image, and scores its patches by the nearest exemplars."""
