"""Which mask belongs to which image.

An image's name has a core: what is left without a prefix and a suffix that most images share.
A mask's name holds that core, inside a prefix and a suffix that other masks have too.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product, takewhile
from pathlib import Path
from typing import NamedTuple

from superdb.formats.folder.files import is_image, name_key, some_of
from superdb.formats.folder.names import IMAGE_WORDS, MASK_WORDS, tag_of, words_of
from superdb.formats.sample import Dataset

Place = Callable[[Path], Hashable]  # equal for an image and a mask whose folders correspond
_Affixes = tuple[str, str]  # a prefix and a suffix
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
_SAMPLE = 30


@dataclass
class Pairing:
    masks_of: dict[Path, list[Path]] = field(default_factory=dict)  # by image
    # By mask: what its name says besides its image's, which may be a class.
    tags: dict[Path, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    lone_images: list[Path] = field(default_factory=list)

    def report_to(self, dataset: Dataset) -> Dataset:
        dataset.problems.extend(self.problems)
        if self.lone_images:
            dataset.notes.append(f"Images without a mask, left out: {some_of(self.lone_images)}.")
        return dataset


class Match(NamedTuple):
    owners: list[Path]
    prefix: str = ""
    suffix: str = ""

    @property
    def pattern(self) -> _Affixes:
        return _numbers_hidden(self.prefix), _numbers_hidden(self.suffix)


def marked_as_masks(files: Sequence[Path]) -> set[Path]:
    """Those whose names have more words such as `mask` and `gt` than others in their folder."""
    marks, fewest = {}, dict[Path, int]()
    for file in files:
        words = [word.rstrip("0123456789") for word in words_of(file.stem)]
        marks[file] = sum(word in MASK_WORDS for word in words) + (words[1:][-1:] == ["l"])
        fewest[file.parent] = min(marks[file], fewest.get(file.parent, marks[file]))
    return {file for file in files if marks[file] > fewest[file.parent]}


def pair_up(images: Sequence[Path], masks: Sequence[Path], place: Place) -> Pairing:
    images_in, masks_in = defaultdict(list), defaultdict(list)
    for image in images:
        images_in[place(image)].append(image)
    for mask in masks:
        masks_in[place(mask)].append(mask)
    matches: dict[Path, Match] = {}
    for where, own in masks_in.items():
        matches |= _match(images_in[where], own) if where in images_in else {}
    return pairing_of(images, masks, matches)


def pairing_of(
    images: Sequence[Path], masks: Sequence[Path], matches: dict[Path, Match]
) -> Pairing:
    pairing = Pairing()
    for mask in masks:
        owners, prefix, suffix = matches.get(mask, Match([]))
        owners = [image for image in owners if image.stem == mask.stem] or owners
        if len(owners) == 1:
            pairing.masks_of.setdefault(owners[0], []).append(mask)
            pairing.tags[mask] = tag_of(f"{prefix} {suffix}")
        elif owners:
            pairing.problems.append(
                f"{mask}: fits several images ({some_of(owners)}). "
                "Rename one, or choose their folder with --images DIR --masks DIR."
            )
        else:
            pairing.problems.append(
                f"{mask}: has no image of the same name. Add the image or remove the mask."
            )
    pairing.lone_images = [image for image in images if image not in pairing.masks_of]
    return pairing


def _match(images: list[Path], masks: list[Path]) -> dict[Path, Match]:
    by_stem = defaultdict(list)
    for image in images:
        by_stem[name_key(image.stem)].append(image)
    stems = {mask: _stem_of(mask, by_stem) for mask in masks}
    found = {m: Match(by_stem[key]) for m in masks if (key := name_key(stems[m])) in by_stem}
    if len(found) == len(masks):
        return found

    shared = _shared_lengths(list(stems.values()))
    rest = [mask for mask in masks if mask not in found]
    sample = [stems[mask] for mask in rest[:: 1 + len(rest) // _SAMPLE]]
    best, most = ("", ""), 0
    # Masks that have their images' whole names show that nothing is to be cut from those.
    for affixes in [] if found else _image_affixes(list(by_stem)):
        cores = _cores(by_stem, affixes)
        votes = _votes(_candidates(stem, cores, affixes, shared) for stem in sample)
        # A short core turns up by chance, but not for several images alike.
        least = min(2, len(images), len(masks)) if any(affixes) else 1
        if (count := max(votes.values(), default=0)) > most and count >= least:
            best, most = affixes, count
        if most == min(len(sample), len(by_stem)):
            break
    cores = _cores(by_stem, best)
    candidates = {mask: _candidates(stems[mask], cores, best, shared) for mask in rest}
    votes = _votes(candidates.values())
    votes["", ""] += len(found)

    def misfit(match: Match) -> tuple[int, ...]:
        return -votes[match.pattern], len("".join(match.pattern)), len(match.prefix)

    found |= {mask: min(own, key=misfit) for mask, own in candidates.items() if own}
    return _consistent(found)


def _consistent(found: dict[Path, Match]) -> dict[Path, Match]:
    """A mask that is named like no other may be that of a missing image, of a longer name."""
    patterns = Counter(match.pattern for match in found.values())
    counts = Counter(match.owners[0] for match in found.values())
    has_layers = 2 * sum(count > 1 for count in counts.values()) >= len(counts)

    return {
        mask: match
        for mask, match in found.items()
        if has_layers
        or _is_plain(f"{match.prefix} {match.suffix}")
        or counts[match.owners[0]] > 1
        or len(patterns) == 1
        or patterns[match.pattern] > max(1, patterns["", ""])
    }


def _is_plain(affixes: str) -> bool:
    """Whether they only say what a file is for."""
    return set(words_of(affixes)) <= {*MASK_WORDS, *IMAGE_WORDS, "l"}


def _stem_of(mask: Path, image_stems: dict[str, list[Path]]) -> str:
    """`photo.jpg.png` has two suffixes to lose."""
    inner = Path(mask.stem)
    has_two = is_image(inner) and name_key(mask.stem) not in image_stems
    return unicodedata.normalize("NFC", inner.stem if has_two else mask.stem)


def _shared_lengths(stems: list[str]) -> tuple[int, int]:
    """Of the prefix and the suffix that all have, if there are several."""
    if len(set(stems)) < 2:
        return 0, 0

    def shared(texts: list[str]) -> int:
        return sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*texts)))

    return shared(stems), shared([stem[::-1] for stem in stems])


def _cuts(stem: str, shared: tuple[int, int]) -> list[int]:
    """Where an affix may end or begin: between words, or within what all share but a number."""
    between = {0, *(token.end() for token in _TOKEN.finditer(stem))}
    within = {shared[0], len(stem) - shared[1]}
    return sorted(between | {at for at in within if not stem[max(at - 1, 0) : at + 1].isdigit()})


def _image_affixes(stems: list[str]) -> list[_Affixes]:
    """Those that most of the images have, the shortest first."""
    sample = stems[:: 1 + len(stems) // _SAMPLE]
    shared = _shared_lengths(sample)
    cuts = [(stem, at) for stem in sample for at in _cuts(stem, shared)]
    prefixes, suffixes = (
        [affix for affix, count in Counter(affixes).items() if count >= 0.75 * len(sample)]
        for affixes in ((stem[:at] for stem, at in cuts), (stem[at:] for stem, at in cuts))
    )
    return sorted(product(prefixes, suffixes), key=lambda pair: len("".join(pair)))[:100]


def _cores(by_stem: dict[str, list[Path]], affixes: _Affixes) -> dict[str, list[Path]]:
    prefix, suffix = affixes
    return {
        core: images
        for stem, images in by_stem.items()
        if stem.startswith(prefix) and stem.endswith(suffix)
        if (core := stem[len(prefix) : len(stem) - len(suffix)]).strip("-_. ()")
    }


def _candidates(
    stem: str, cores: dict[str, list[Path]], cut: _Affixes, shared: tuple[int, int]
) -> list[Match]:
    """Each way in which a mask's stem holds a core. `cut` is what the images lost to get those."""
    matches = [
        Match(cores[core], stem[:start], stem[end:])
        for start, end in combinations(_cuts(stem, shared), 2)
        if (core := stem[start:end].casefold()) in cores
        # One image shares any affix with itself, but `scan_dog` is no mask of `scan_cat`.
        if len(cores) > 1 or not any(cut) or re.search(r"\d", core) or _is_plain(" ".join(cut))
    ]
    return [match for match in matches if not _renumbers(" ".join(cut), " ".join(match[1:]))]


def _renumbers(image_part: str, mask_part: str) -> bool:
    """Whether the two differ as `site1` and `site2` do, which are two things and not two roles."""
    own, others = set(words_of(image_part)), set(words_of(mask_part))
    return not set(map(_numbers_hidden, own - others)).isdisjoint(
        map(_numbers_hidden, others - own)
    )


def _votes(candidates: Iterable[list[Match]]) -> Counter[_Affixes]:
    """For how many images each pattern finds a mask."""
    found = {(match.pattern, match.owners[0]) for own in candidates for match in own}
    return Counter(pattern for pattern, _ in found)


def _numbers_hidden(text: str) -> str:
    return re.sub(r"\d+", "#", text.casefold())
