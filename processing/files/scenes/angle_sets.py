"""The files on a disk that are named as the angles of one scene: side by side, or in a folder for each angle."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from polarlab.processing.files.export_reading import export_suffixes, is_export
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.records.raw import TIFF
from polarlab.processing.files.raw.containers import array_shapes, is_container
from polarlab.processing.files.reading import FRAME_SUFFIXES, image_suffixes
from polarlab.processing.files.scenes.angle_names import (
    MIN_ANGLES,
    NamedGroup,
    Naming,
    groups_of,
    may_name_angle,
    without_angle,
)
from polarlab.processing.images.formats import suffixes_of
from polarlab.processing.storage.names import natural_key

# Opening each of n files would list their folder n times. A folder's time stamp is too coarse to trust alone, so a
# listing is also dropped after this long for each of its names, which is some fifty times what it cost. One
# whose stamp was already old is kept longer, as any change would show.
_KEPT_S_PER_NAME, _KEPT_IF_SETTLED_S, _SETTLED_S = 100e-6, 2.0, 3.0
_MAX_LISTINGS = 1024


@dataclass(frozen=True)
class AngleSet:
    name: str
    """The text around the angle, which may be none."""
    files: tuple[Path, ...]
    numbers: tuple[float, ...]
    """The one in each file's name, or in its folder's."""
    naming: Naming
    fault: str = ""
    """Why the names cannot be followed."""

    @property
    def is_ordinary(self) -> bool:
        """Whether its names plainly give angles, in the equal steps that no other numbers would take."""
        directions = sorted({number % 180 for number in self.numbers})
        steps = {round(second - first, 1) for first, second in pairwise(directions)}
        return self.naming == Naming.SURE and steps in ({45}, {round(180 / len(directions), 1)})

    @property
    def folder(self) -> Path:
        """The one that holds them all."""
        first, last = self.files[0].parent, self.files[-1].parent
        return first if first == last else first.parent


@dataclass(frozen=True, eq=False)
class _Listing:
    folder: Path
    files: tuple[str, ...]
    folders: tuple[str, ...]


@dataclass(frozen=True)
class _Rules:
    suffixes: tuple[str, ...]
    stated_count: int
    array: str | None

    @staticmethod
    def of(preset: ImportPreset) -> "_Rules":
        is_described = bool(preset.size and preset.pixel_format)
        suffixes = suffixes_of(lambda each: each.is_raw) if is_described else image_suffixes()
        return _Rules(suffixes, len(preset.angles or ()), preset.array)


_listings: dict[tuple[Path, Path], tuple[_Listing, tuple[int, int], float]] = {}


def named_in(folder: Path, preset: ImportPreset) -> list[AngleSet]:
    """Among a folder's files and its folders of one angle each. Some may have too few angles."""
    listing, rules = _listing(folder), _Rules.of(preset)
    found = [*_side_by_side(listing, rules).values()]
    families = list(dict.fromkeys(_families(listing, rules.stated_count).values()))
    for family in families:
        found += _across(listing, family, rules).values()
    return list(dict.fromkeys(found))


def named_around(path: Path, preset: ImportPreset) -> AngleSet | None:
    rules, folder = _Rules.of(preset), path.parent
    if path.suffix.lower() not in rules.suffixes:
        return None
    found = []
    with suppress(OSError):
        if may_name_angle(path.stem):
            found.append(_side_by_side(_listing(folder), rules).get(path))
        if folder.name in ("", ".."):
            path = (folder := folder.resolve()) / path.name
        if may_name_angle(folder.name):
            above = _listing(folder.parent)
            if family := _families(above, rules.stated_count).get(folder.name):
                found.append(_across(above, family, rules).get(path))
    whole = (each for each in found if each and each.naming != Naming.FEW)
    return max(whole, key=lambda each: each.naming, default=None)


def _listing(folder: Path) -> _Listing:
    """The same object for as long as the names stay the same, so that what follows from it can be cached."""
    status, key = folder.stat(), (folder, folder.absolute())
    known, stamp, until_s = _listings.get(key, (None, None, 0.0))
    if known and stamp == (status.st_ino, status.st_mtime_ns) and time.monotonic() < until_s:
        return known
    with os.scandir(folder) as entries:
        kinds = {entry.name: entry.is_dir() for entry in entries if not entry.name.startswith(".")}
    files, folders = (tuple(sorted(name for name in kinds if kinds[name] == is_dir)) for is_dir in (False, True))
    if known is None or (known.files, known.folders) != (files, folders):
        known = _Listing(folder, files, folders)
    if len(_listings) >= _MAX_LISTINGS:
        _listings.clear()
    kept_s = _KEPT_S_PER_NAME * len(kinds) + _KEPT_IF_SETTLED_S * (time.time() - status.st_mtime > _SETTLED_S)
    _listings[key] = known, (status.st_ino, status.st_mtime_ns), time.monotonic() + kept_s
    return known


def _images(listing: _Listing, rules: _Rules) -> list[Path]:
    return [listing.folder / name for name in listing.files if name.lower().endswith(rules.suffixes)]


def _kind(path: Path) -> str:
    return TIFF.suffixes[0] if path.suffix.lower() in TIFF.suffixes else path.suffix.lower()


@lru_cache(_MAX_LISTINGS)
def _side_by_side(listing: _Listing, rules: _Rules) -> dict[Path, AngleSet]:
    """By member. Files of one format go together, and only then PNG with TIFF."""
    kinds: dict[str, list[Path]] = defaultdict(list)
    for path in _images(listing, rules):
        kinds[_kind(path)].append(path)
    found = [each for files in kinds.values() for each in _sets_of(files, rules)]
    if all(kind in kinds for kind in map(_kind, map(Path("a").with_suffix, FRAME_SUFFIXES))):
        whole = {path for each in found if len(each.files) > MIN_ANGLES for path in each.files}
        rest = [path for path in _images(listing, replace(rules, suffixes=FRAME_SUFFIXES)) if path not in whole]
        found += [each for each in _sets_of(rest, rules) if each.naming == Naming.SURE and not each.fault]
    return {path: each for each in found if _is_of_pictures(each, rules) for path in each.files}


def _is_of_pictures(named: AngleSet, rules: _Rules) -> bool:
    """Exports and whole scenes end as other programs' containers do, and may be named by angles too."""
    if not is_container(first := named.files[0]) or first.suffix.lower() not in export_suffixes():
        return True
    return not is_export(first) and (len(shapes := array_shapes(first)) == 1 or bool(shapes and rules.array))


def _sets_of(files: Sequence[Path], rules: _Rules) -> Iterator[AngleSet]:
    for group in groups_of([path.stem for path in files], rules.stated_count):
        members = tuple(files[member] for member in group.members)
        yield AngleSet(group.name, members, group.numbers, group.naming, _fault(group, members))


def _fault(group: NamedGroup, paths: Sequence[Path]) -> str:
    for index in range(1, len(paths)):
        if group.numbers[index] == group.numbers[index - 1]:
            return f"{paths[index - 1]} and {paths[index].name} both claim {group.numbers[index]:g}°. Move one away."
    if group.is_ambiguous:
        return f"{paths[0]}: Two numbers in its name may be the angle. Put pol before the right one, as in pol45."
    return ""


@lru_cache(_MAX_LISTINGS)
def _families(listing: _Listing, stated_count: int) -> dict[str, NamedGroup]:
    """The groups of folders that are named by angles, by member."""
    groups = (group for group in groups_of(listing.folders, stated_count) if group.naming != Naming.FEW)
    return {listing.folders[member]: group for group in groups for member in group.members}


def _across(above: _Listing, family: NamedGroup, rules: _Rules) -> dict[Path, AngleSet]:
    listings = tuple(_listing(above.folder / above.folders[member]) for member in family.members)
    has_rivals = len(_families(above, rules.stated_count)) > len(listings)
    return _matched(listings, family, rules, has_rivals)


@lru_cache(_MAX_LISTINGS)
def _matched(listings: tuple[_Listing, ...], family: NamedGroup, rules: _Rules, is_named: bool) -> dict[Path, AngleSet]:
    """The files of one name in each angle's folder. A folder that holds a set of its own is a scene, not an angle."""
    images = []
    for listing in listings:
        own = _side_by_side(listing, rules)
        images.append([p for p in _images(listing, rules) if p not in own or own[p].naming != Naming.SURE])
    counts = Counter(path.stem for files in images for path in files)
    scenes: dict[tuple[str, str], dict[int, Path]] = defaultdict(dict)
    for index, files in enumerate(images):
        for path in files:
            name = path.stem if counts[path.stem] > 1 else without_angle(path.stem, family.numbers[index])
            scenes[name, _kind(path)][index] = path
    naming, fault = family.naming, _fault(family, [listing.folder for listing in listings])
    if len(scenes) == len(images) and all(len(files) == 1 for files in images):
        # A camera's count or clock may name each folder's one image.
        scenes = {("", ""): {index: files[0] for index, files in enumerate(images)}}
        naming = min(naming, Naming.LIKELY)
    found: dict[Path, AngleSet] = {}
    for name, kind in sorted(scenes, key=lambda key: natural_key(key[0])):
        members = scenes[name, kind]
        if len(members) == len(images) or naming == Naming.SURE:
            title = "_".join(filter(None, (family.name * is_named, name)))
            numbers = tuple(family.numbers[index] for index in members)
            enough = len({number % 180 for number in numbers}) >= MIN_ANGLES or len(members) == len(images)
            each = AngleSet(title, tuple(members.values()), numbers, naming if enough else Naming.FEW, fault)
            found |= dict.fromkeys(each.files if _is_of_pictures(each, rules) else (), each)
    return found
