"""What a parse returns."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL import Image

from superdb.core.parse import Parse
from superdb.formats.images.encoding import encode_image
from superdb.objects.segments import Segment, find_segments
from superdb.outputs.overlay import draw_overlay
from superdb.outputs.writer import save_parse


@dataclass(frozen=True)
class ParseResult(Parse):
    """A parse that can also list, draw and save itself."""

    @cached_property
    def segments(self) -> list[Segment]:
        """Pixels of one label that share a side, merged into objects; the largest first."""
        return find_segments(self.labels, self._upsampled_confidence(), self.classes)

    def overlay(self) -> Image.Image:
        """The image tinted by class, above a legend, at a size fit for a screen."""
        return draw_overlay(self.raster.rgb, self.labels, self.classes, self.colours)

    def save(self, out_dir: Path | str, stem: str) -> list[Path]:
        """Write STEM.labels.png, STEM.overlay.jpg and STEM.json, and return their paths."""
        return save_parse(self, Path(out_dir), stem)

    def _repr_png_(self) -> bytes:
        return encode_image(self.overlay(), "PNG")
