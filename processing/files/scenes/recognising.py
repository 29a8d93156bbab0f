"""Whether files that are named like a set of angles are one scene, or each an input of its own.

Mosaics behind a turning polarizer are named just like angle images, and so is every nth frame of a series.
"""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from polarlab.processing.core.errors import InputError
from polarlab.processing.files.export_reading import is_export
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.raw_tiff import parse_header
from polarlab.processing.files.reading import open_stack
from polarlab.processing.files.scenes.angle_names import Naming
from polarlab.processing.files.scenes.angle_sets import AngleSet, named_in
from polarlab.processing.files.scenes.comparing import AngleEvidence, compare_planes, is_grey
from polarlab.processing.files.scenes.decoding import is_own_mosaic, read_plane
from polarlab.processing.storage.decoding import decoding

_MAX_COMPARED = 8


def sets_in(folder: Path, preset: ImportPreset) -> list[AngleSet]:
    """Those that are at angles, even if they are mosaics. Only where the names leave doubt are samples read."""
    return [each for each in named_in(folder, preset) if is_at_angles(each, preset)]


def is_at_angles(named: AngleSet, preset: ImportPreset) -> bool:
    """By its names, or else by the user's word or its samples."""
    if named.naming in (Naming.SURE, Naming.FEW):
        return named.naming == Naming.SURE
    return is_scene(named, preset) and (bool(preset.angles) or _comparison(named, preset).obeys_malus)


def is_scene(named: AngleSet, preset: ImportPreset) -> bool:
    """Also true where reading it as one says best what is wrong, such as that it cannot have the stated layout."""
    if preset.tiles or (preset.series and named.naming != Naming.SURE):
        return False
    stamps = []
    for path in named.files[:_MAX_COMPARED]:
        with suppress(OSError):
            status = path.stat()
            stamps.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return _is_scene(named, preset, tuple(stamps))


@lru_cache(4096)
def _is_scene(named: AngleSet, preset: ImportPreset, _stamps: object) -> bool:
    layout, is_sure = preset.parsed_layout, named.naming == Naming.SURE
    is_said_mosaic = layout is not None and layout.is_polarized
    if not _is_one_image(named.files[0], preset):
        return False
    if is_sure and layout is None:
        return True  # No samples are read, so that finding stays quick. Reading it tells if it needs a layout.
    try:
        first = read_plane(named.files[0], preset)
        header = parse_header(first.description)
    except InputError:
        return is_sure and not is_said_mosaic
    if preset.angles:
        # Three channels may be the three stated angles, of a scene in each file.
        return is_sure or first.pixels.shape[2] != len(preset.angles) or set(preset.angles) == set(named.numbers)
    if not is_grey(first.pixels) or header:
        return is_sure or layout is None or _comparison(named, preset).obeys_malus
    seen = _comparison(named, preset)
    if not is_said_mosaic:
        return not seen.are_mosaics and (is_sure or layout is None or seen.obeys_malus)
    if preset.insist and not (layout and layout.colours == 3 and seen.is_bayer_under(layout)):
        return False
    is_turned = seen.is_turned if is_sure else seen.obeys_malus
    if seen.is_bayer_under(layout):
        return is_turned or (is_sure and layout is not None and layout.colours == 3)
    return is_turned and not seen.has_pattern


def _comparison(named: AngleSet, preset: ImportPreset) -> AngleEvidence:
    chosen: Sequence[int] = np.unique(np.linspace(0, len(named.files) - 1, _MAX_COMPARED).round().astype(int)).tolist()
    try:
        planes = [read_plane(named.files[index], preset).pixels for index in chosen]
    except InputError:
        return AngleEvidence()
    if len({plane.shape for plane in planes}) > 1:
        return AngleEvidence()
    return compare_planes(planes, [named.numbers[index] for index in chosen])


def _is_one_image(path: Path, preset: ImportPreset) -> bool:
    """Whether its header allows it to be the image of one angle. A damaged one does."""
    with suppress(InputError), decoding(path):
        if is_export(path):
            return False
        with closing(open_stack(path, preset)) as stack:
            if stack.count > 1 or stack.angles_deg or is_own_mosaic(stack.description):
                return False
            return not preset.angles or stack.read(0).pixels.shape[2] in (1, 3) or len(preset.angles) != 4
    return True
