"""All that labelling an image needs, with or without a database."""
