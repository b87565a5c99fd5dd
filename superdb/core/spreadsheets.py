"""Users' text stays text in a spreadsheet."""


def inert(text: str) -> str:
    """With a leading quote, if a spreadsheet would run it as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
