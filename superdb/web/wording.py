"""Messages name commands. On the page they name its own controls, where it has them."""

import re

_CONTROLS = {
    r": superdb classes restore .*": ": press Restore, under Classes.",
    r"`superdb classes restore`": "Restore, under Classes,",
    r"`superdb classes merge`": "Merge",
    r"`superdb history` lists": "History lists",
    r"Run `superdb ingest FOLDER`\.": "Paint a photo and save it.",
    r"Ingest more training images, or run the ingest again if it was interrupted\.": (
        "Paint a photo and save it."
    ),
    r"Ingest labelled images, with the build exemplars\.": "Paint a photo and save it.",
    r"A name is a file's stem; `superdb sql .*": "Collection lists those that are.",
}


def for_the_page(message: str) -> str:
    for command, control in _CONTROLS.items():
        message = re.sub(command, control, message)
    return message.replace(",.", ".")
