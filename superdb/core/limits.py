"""Stated limits on input, all above real use. Input past them is refused before decoding."""

MAX_PIXELS = 120_000_000
MAX_WINDOWED_PIXELS = 20_000_000_000  # in one plane of a file that can be read by window
MAX_BANDS = 256
MAX_PLANES = 100_000
MAX_CLASSES = 1_000

# Masks are uint16. Every other value may be a class id.
UNLABELLED = 65_535
MAX_ENLARGED_PIXELS = 40_000_000  # of a stored image that is coarser than its collection
