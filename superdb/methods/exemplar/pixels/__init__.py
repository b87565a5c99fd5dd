"""The pixel stage: a small network that labels each pixel."""
