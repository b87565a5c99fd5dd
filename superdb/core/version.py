"""Every result names it."""

VERSION = "0.4.0.dev0"
