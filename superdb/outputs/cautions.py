"""What a run must tell people of its images: which were adapted, and which are unfamiliar."""

import logging
from collections import defaultdict

from superdb.outputs.parse import Parse

log = logging.getLogger("superdb")

_NAMED_FILES = 20  # on one line


class Cautions:
    """Gathers them over a run, so that they are not lost among its other output."""

    def __init__(self) -> None:
        self._adapted = defaultdict[str, list[str]](list)
        self._unfamiliar = defaultdict[str, list[str]](list)

    def add(self, name: str, result: Parse) -> None:
        if result.relit:
            self._adapted["Corrected for another exposure"].append(name)
        if result.raster.adaptation and result.raster.adaptation.is_resampled:
            self._adapted["Resampled to the scale of the labelled images"].append(
                f"{name} (by {result.scale:.2f})"
            )
        if result.unfamiliar:
            self._unfamiliar[", and ".join(result.differences)].append(name)

    def say(self) -> None:
        for change, names in self._adapted.items():
            log.info("%s: %s.", change, _listed(names))
        if not self._unfamiliar:
            return
        count = sum(map(len, self._unfamiliar.values()))
        lines = [f"  {_listed(names)}: {words}." for words, names in self._unfamiliar.items()]
        log.warning(
            "%s unlike the labelled ones, so don't trust %s labels and numbers.\n%s\n"
            "Label %s and ingest it. `superdb suggest` lists unfamiliar images first.",
            *(("1 image is", "its") if count == 1 else (f"{count} images are", "their")),
            "\n".join(lines),
            "it" if count == 1 else "one of them",
        )


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMED_FILES
    return ", ".join(names[:_NAMED_FILES]) + f" and {more} more (each JSON file says)" * (more > 0)
