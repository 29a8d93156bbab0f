"""Opening anything that Polarlab reads."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.files import plan
from polarlab.processing.files.dataset.format import MOSAIC, SCENE_RECORD
from polarlab.processing.files.evidence import require_tiles_fit, veto_unless
from polarlab.processing.files.export_reading import export_suffixes, is_export, open_export
from polarlab.processing.files.formats.headerless import SizeNeededError
from polarlab.processing.files.formats.import_preset import ImportPreset
from polarlab.processing.files.formats.raw_tiff import parse_header
from polarlab.processing.files.mosaics import Mosaics
from polarlab.processing.files.opened import Input, InputKind, Item
from polarlab.processing.files.raw.containers import array_shapes, is_container
from polarlab.processing.files.reading import (
    BitsNeededError,
    LayoutNeededError,
    find_frames,
    natural,
    open_stack,
)
from polarlab.processing.files.recording.reader import Recording, is_recording
from polarlab.processing.files.scenes.angle_names import Naming
from polarlab.processing.files.scenes.angle_sets import AngleSet, named_around
from polarlab.processing.files.scenes.decoding import AngleStack, angles_of, from_tiles, is_own_mosaic
from polarlab.processing.files.scenes.export_manifest import MANIFEST_NAME
from polarlab.processing.files.scenes.finding import NoScenesError, SceneSet, find_scenes, is_own_folder, scene_of_set
from polarlab.processing.files.scenes.fitting import angles_in_words
from polarlab.processing.files.scenes.mat import holds_scene
from polarlab.processing.files.scenes.neighbours import require_no_whole_image
from polarlab.processing.files.scenes.recognising import is_at_angles, is_scene, sets_in
from polarlab.processing.files.series import FrameSeries, series_among, series_around
from polarlab.processing.files.stored import upright_image
from polarlab.processing.images.formats import FORMATS, suffixes_of
from polarlab.processing.storage.decoding import Stack, decoding
from polarlab.processing.storage.names import listed

__all__ = [
    "BitsNeededError",
    "ImportPreset",
    "Input",
    "Item",
    "LayoutNeededError",
    "SizeNeededError",
    "find_inputs",
    "input_suffixes",
    "open_input",
]

_FOLDER_RECORDS = (plan.MANIFEST_NAME, SCENE_RECORD, MANIFEST_NAME)


def open_input(
    path: Path | str,
    preset: ImportPreset | None = None,
    *,
    prefer_raw: bool = False,
    quiet: bool = False,
    alone: bool = False,
) -> Input:
    """Open a file, a dataset or scene folder, or a set of angle images (by its folder or any of its files).

    A folder of numbered frames opens as one series, and with `preset.series` so does any one of those frames.
    An export gives the numbers that it holds or, with `prefer_raw`, the sensor's own samples if it has them.
    A stated option that does not apply is logged as a warning, unless `quiet` is set.
    With `alone`, a file that is named by an angle is not taken for one of a set.
    """
    preset = preset or ImportPreset()
    path = _standing_for(Path(path))
    with decoding(path):
        series = series_around(path) if preset.series and path.is_file() else None
        if series and _is_of_frames(series, preset):
            opened = _open_series(path, series, preset)
        else:
            opened = _open(path, preset, prefer_raw, alone)
    opened.preset, opened.warns_of_unused = preset, not quiet
    return opened


def _open(path: Path, preset: ImportPreset, prefer_raw: bool, alone: bool) -> Input:
    with decoding(path):
        if path.is_dir():
            return _open_folder_or_series(path, preset, prefer_raw)
        path.stat()
        if is_recording(path):
            return _open_recording(path)
        if is_export(path):
            return _open_export(path, prefer_raw)
        if path.suffix.lower() == ".mat" and holds_scene(path):
            return _open_scenes(find_scenes(path, preset))
        if path.suffix.lower() in export_suffixes() and not (_is_raw(path) or is_container(path)):
            return _open_export(path, prefer_raw)
        named = None if alone else named_around(path, preset)
        if named and is_scene(named, preset):
            return _open_set(path, named, preset)
        if not (named and named.naming == Naming.SURE and preset.layout):
            opened = _open_images(path, preset, ())
            if opened.kind == "frame" and not alone:
                opened.read = partial(_read_among_neighbours, opened.read, path, preset)
            return opened
        return _open_images(path, preset, (f"{path.name} is read by itself, though it is named by an angle.",))


def _read_among_neighbours(read: Callable[[int], Item], path: Path, preset: ImportPreset, index: int) -> Item:
    if isinstance(item := read(index), RawFrame):
        with veto_unless(preset.insist):
            require_no_whole_image(path, item, preset)
    return item


def find_inputs(paths: Iterable[Path | str], preset: ImportPreset | None = None) -> list[Path]:
    """One path for each input among files and in folders, in natural order. A dataset or an angle set counts once."""
    preset = preset or ImportPreset()
    named = [found for path in map(Path, paths) for found in (_inside(path, preset) if path.is_dir() else [path])]
    files = list(dict.fromkeys(map(_standing_for, named)))
    first_of_set: dict[Path, Path] = {}
    listed_files = set(files)
    for path in files:
        if path not in first_of_set and (each := named_around(path, preset)):
            first = next((member for member in each.files if member in listed_files), path)
            is_one = is_scene(each, preset)
            first_of_set |= {member: first if is_one else member for member in each.files}
    inputs = list(dict.fromkeys(first_of_set.get(path, path) for path in files))
    return _one_for_each_series(inputs, preset) if preset.series else inputs


def _one_for_each_series(inputs: list[Path], preset: ImportPreset) -> list[Path]:
    first_of = {
        file: series.files[0]
        for folder in {path.parent for path in inputs if path.is_file()}
        for series in _series_in(folder, preset)
        for file in series.files
    }
    return list(dict.fromkeys(first_of.get(path, path) for path in inputs))


def input_suffixes() -> tuple[str, ...]:
    return tuple(dict.fromkeys((*suffixes_of(lambda each: each.is_raw), *export_suffixes())))


def _is_raw(path: Path) -> bool:
    """By its name alone, which does not tell a container of frames from an export."""
    named = [each for each in FORMATS.values() if each.matches(path)]
    return any(each.is_raw for each in named) and not (is_container(path) and any(each.reader for each in named))


def _inside(folder: Path, preset: ImportPreset) -> list[Path]:
    if any((folder / name).is_file() for name in _FOLDER_RECORDS):
        return [folder]
    files = find_frames(folder, input_suffixes())
    raw_stems = {path.stem for path in files if _is_raw(path)}
    # A snapshot's products lie beside it under the same stem.
    files = [path for path in files if _is_raw(path) or (path.stem not in raw_stems and _holds_images(path))]
    if files:
        return files
    inner = sorted((path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")), key=natural)
    scenes = [file for each in sets_in(folder, preset) for file in each.files]
    for path in inner:
        with suppress(InputError, OSError):
            is_own = is_own_folder(path)
            scenes += [path] if is_own else [file for each in sets_in(path, preset) for file in each.files]
    return scenes


def _holds_images(path: Path) -> bool:
    try:
        return is_export(path) or (path.suffix.lower() == ".mat" and holds_scene(path)) or bool(array_shapes(path))
    except InputError:
        return True  # Opening it will say what is wrong.


def _standing_for(path: Path) -> Path:
    """The folder of a dataset's record or mosaic, and the sidecar of exported planes."""
    if path.name in _FOLDER_RECORDS and path.is_file():
        return path.parent
    if path.name == MOSAIC and path.with_name(SCENE_RECORD).is_file():
        return path.parent
    for planes in (path, path.parent):
        if planes.suffix.lower() == ".png16" and (sidecar := planes.with_name(f"{planes.name}.json")).is_file():
            return sidecar
    return path


def _open_folder(folder: Path, preset: ImportPreset) -> Input:
    sets = [] if is_own_folder(folder) else sets_in(folder, preset)
    if not sets:
        return _open_scenes(find_scenes(folder, preset))
    if not all(is_scene(each, preset) for each in sets):
        advice = "Name one of them, with its --layout"
        advice += ", or add --series to read them as frames" * (sets[0].files[0].parent == folder)
        raise LayoutNeededError(f"Its files are named by angles, but are not whole angle images. {advice}.")
    if len(sets) == 1:
        return _open_set(folder, sets[0], preset)
    scenes = (scene_of_set(each.name or folder.resolve().name, each, preset) for each in sets)
    return _open_scenes(SceneSet(folder, tuple(scenes)))


def _open_folder_or_series(folder: Path, preset: ImportPreset, prefer_raw: bool) -> Input:
    if is_own_folder(folder):
        return _open_folder(folder, preset)
    found = _series_in(folder, preset) if preset.series else []
    if not found:
        try:
            return _open_folder(folder, preset)
        except InputError as error:
            if not (found := [series for series in _series_in(folder, preset) if series.is_unmistakable]):
                if isinstance(error, NoScenesError):
                    return _open(_only_input(folder, preset), preset, prefer_raw, alone=False)
                raise
    if len(found) > 1:
        firsts = listed([series.files[0].name for series in found])
        raise InputError(f"It holds {len(found)} series, which begin with {firsts}. Name one of those, with --series.")
    return _open_series(folder, found[0], preset)


def _only_input(folder: Path, preset: ImportPreset) -> Path:
    inputs = find_inputs([folder], preset)
    if not inputs:
        raise InputError("It holds no frames or scenes that Polarlab reads. Name another folder.") from None
    if len(inputs) > 1:
        advice = ", or add --series if they are frames in time" * bool(_series_in(folder, preset) and not preset.series)
        names = listed([path.name for path in inputs], 3)
        raise InputError(f"It holds {len(inputs)} separate inputs: {names}. Name one of them{advice}.") from None
    return inputs[0]


def _series_in(folder: Path, preset: ImportPreset) -> list[FrameSeries]:
    named = series_among(find_frames(folder, suffixes_of(lambda each: each.is_raw)))
    return [series for series in named if _is_of_frames(series, preset)]


def _is_of_frames(series: FrameSeries, preset: ImportPreset) -> bool:
    """Recordings, exports, stacks and the images of an angle set are numbered too. The first file decides."""
    try:
        with _open(series.files[0], preset, prefer_raw=False, alone=False) as first:
            return first.kind in ("frame", "snapshot") or (
                first.count == 1 and first.files() == series.files[:1] and first.kind == "angles"
            )
    except InputError:
        return True  # Opening it will say what is wrong.


def _open_series(path: Path, series: FrameSeries, preset: ImportPreset) -> Input:
    opened = _open_images(series.files[0].parent, preset, (), series.open(preset))
    opened.path, opened.stem, opened.notes = path, series.stem, (*series.notes, *opened.notes)
    if opened.count == len(series.files):
        opened.kind, opened.scene_files = "series", [(file,) for file in series.files]
    else:  # Its frames were stated to be angles.
        opened.scene_files = [series.files] * opened.count
    return opened


def _open_scenes(found: SceneSet) -> Input:
    path, scenes, notes = found.path, found.scenes, found.notes
    if not scenes:
        raise InputError("The dataset has no accepted scene yet. Capture one first.")
    if flagged := [scene.name for scene in scenes if scene.flagged]:
        notes += (f"Kept although they failed their checks: {listed(flagged)}.",)
    names, files = [scene.name for scene in scenes], [scene.files for scene in scenes]
    stem = found.name if path.is_dir() else path.stem
    return Input(path, "dataset", len(scenes), lambda index: scenes[index].read(), stem, names, files, notes=notes)


def _open_set(path: Path, named: AngleSet, preset: ImportPreset) -> Input:
    if (named.folder / SCENE_RECORD).is_file():
        return _open_scenes(find_scenes(named.folder, preset))
    stem = named.name or named.folder.resolve().name
    names = listed([file.relative_to(named.folder).as_posix() for file in named.files], 6)
    note = f"{names} are read as whole images at {angles_in_words(angles_of(named, preset))}."
    is_notable = not named.is_ordinary and (preset.angles or is_at_angles(named, preset))
    notes = (note,) if is_notable else ()
    scene = scene_of_set(stem, named, preset)
    is_headerless = any(each.is_headerless and each.matches(named.files[0]) for each in FORMATS.values())
    return Input(path, "angles", 1, lambda _: scene.read(), stem, (), [named.files], notes, is_headerless=is_headerless)


def _open_angles(path: Path, stack: Stack, preset: ImportPreset) -> Input:
    try:
        scenes = AngleStack(path, stack, preset)
    except BaseException:
        stack.close()
        raise
    opened = Input(path, "angles", scenes.count, scenes.read, path.stem, release=stack.close)
    opened.is_headerless, opened.followed = stack.is_headerless, set(stack.followed)
    return opened


def _open_recording(path: Path) -> Input:
    recording = Recording(path)
    if not (count := len(recording)):
        recording.close()
        raise InputError("The recording holds no whole frame. Record it again.")
    notes: tuple[str, ...] = ()
    if recording.ending is None:
        notes = (f"The recording was cut off or is still being written. Its {count} whole frames are read.",)
    elif recording.ending.losses.total:
        notes = (f"Frames were lost during the recording: {recording.ending.losses}.",)
    return Input(path, "recording", count, recording.__getitem__, path.stem, notes=notes, release=recording.close)


def _open_export(path: Path, prefer_raw: bool) -> Input:
    export = open_export(path)
    read, stem = partial(export.read, prefer_raw=prefer_raw), export.format.stem_of(path)
    provenance, note = export.provenance, f"{path.name} was exported without checksums, so it cannot be checked."
    notes = (note,) if provenance and not export.is_checkable else ()
    return Input(path, "export", len(export), read, stem, notes=notes, provenance=provenance, release=export.close)


def _open_images(path: Path, preset: ImportPreset, notes: tuple[str, ...], stack: Stack | None = None) -> Input:
    stack = stack or open_stack(path, preset)
    if stack.angles_deg or (preset.angles and not is_own_mosaic(stack.description)):
        return _open_angles(path, stack, preset)
    mosaics = Mosaics(path, stack, preset)
    try:
        header = parse_header(stack.description)
    except InputError:
        stack.close()
        raise

    def read(index: int) -> Item:
        if header or not preset.tiles:
            return mosaics.frame(index)
        stored = stack.read(index)
        with veto_unless(preset.insist):
            require_tiles_fit(stored.pixels)
        levels = mosaics.levels(index, stored)
        image = from_tiles(path, levels.linear(stored.pixels), levels.white, preset.changed(black_level=levels.black))
        return upright_image(image, stored.orientation)

    notes += stack.notes
    if stack.count > 1 and stack.is_headerless:
        notes += (f"{path.name} is read as {stack.count} frames. If it is one, correct its size or pixel format.",)
    kind: InputKind = "stack" if stack.count > 1 else "snapshot" if header else "frame"
    is_headerless, close = stack.is_headerless, stack.close
    return Input(
        path,
        kind,
        stack.count,
        read,
        path.stem,
        notes=notes,
        is_headerless=is_headerless,
        followed=mosaics.followed,
        release=close,
    )
