"""Checking that what Polarlab stored is still whole."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Event
from zipfile import ZipFile

from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import Progress, raise_if_cancelled
from polarlab.processing.core.words import counted
from polarlab.processing.files.dataset.format import SCENE_RECORD, DamagedError, SceneRecord, read_record
from polarlab.processing.files.dataset.reader import Dataset, StoredScene, is_dataset
from polarlab.processing.files.export_reading import NotAnExportError, is_export, open_export
from polarlab.processing.files.formats.raw_tiff import parse_header
from polarlab.processing.files.formats.records.raw import TIFF
from polarlab.processing.files.raw import tiff
from polarlab.processing.files.recording.format import Losses
from polarlab.processing.files.recording.reader import DamagedFrameError, Recording, is_recording
from polarlab.processing.files.scenes.export_manifest import MANIFEST_NAME, read_export_manifest
from polarlab.processing.images.formats import output_for
from polarlab.processing.polarimetry.mueller.file import damaged_arrays, is_mueller_file
from polarlab.processing.storage.decoding import DAMAGED, decoding
from polarlab.processing.storage.names import listed

_listed = partial(listed, most=12)
_UNKNOWN = "It is not a Polarlab recording, snapshot, dataset or export, so it has no checksums. Name one of those."


@dataclass(frozen=True)
class Verification:
    summary: str
    notes: tuple[str, ...] = ()
    """Worth knowing, but no damage: frames that were lost before they could be stored, for one."""
    problems: tuple[str, ...] = ()

    @property
    def whole(self) -> bool:
        return not self.problems


def verify(path: Path, *, progress: Progress | None = None, cancel: Event | None = None) -> Verification:
    """Read all of `path` against its checksums. What cannot be checked at all is an `InputError`."""
    try:
        path.stat()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot reach {path} ({error.strerror}). Check the path and its permissions.") from error
    if verdict := _check_exported_scenes(path, progress, cancel):
        return verdict
    if (sidecar := Path(f"{path}.json")).name.lower().endswith(".png16.json") and sidecar.is_file():
        path = sidecar
    if path.is_file():
        if is_recording(path):
            return _check_recording(path, progress, cancel)
        if is_mueller_file(path):
            return _check_mueller(path)
        return _check_export(path, progress, cancel) or _check_archive(path) or _check_snapshot(path)
    if is_dataset(path):
        return _check_dataset(path, progress, cancel)
    raise InputError(f"{path}: {_UNKNOWN}")


def frames_in_words(count: int) -> str:
    return f"{count} frame{'' if count == 1 else 's'}"


def losses_in_words(losses: Losses) -> str:
    return f"Lost {frames_in_words(losses.total)} while recording: {losses}."


def _check_recording(path: Path, progress: Progress | None, cancel: Event | None) -> Verification:
    with Recording(path) as recording:
        count, damaged, unlinked = len(recording), [], []
        for index in range(count):
            raise_if_cancelled(cancel)
            try:
                recording[index]
                # A kill can come between the last page and the link to it.
                if not recording.is_linked(index) and (recording.finished or index != count - 2):
                    unlinked.append(index)
            except DamagedFrameError:
                damaged.append(index)
            if progress is not None:
                progress((index + 1) / count)

    problems = []
    if not recording.finished:
        planned = recording.header.planned_frames
        problems.append(
            f"It was cut off, or is still being written: it has no ending. It opens with {frames_in_words(count)}"
            + (f" of the {planned} planned." if planned else ".")
        )
    if damaged:
        problems.append(f"Damaged frames, counted from 0: {_as_ranges(damaged)}. Copy the file again.")
    if unlinked:
        problems.append(f"Other programs cannot read past the damaged TIFF link at frame {_as_ranges(unlinked)}.")
    camera = recording.header.camera
    summary = f"a recording of {frames_in_words(count)} from {camera.name}{' (simulated)' if camera.simulated else ''}"
    return Verification(summary, tuple(_recording_notes(recording)), tuple(problems))


def _recording_notes(recording: Recording) -> list[str]:
    notes = []
    if interval_s := recording.header.interval_s:
        notes.append(f"It is a time-lapse, with a frame every {interval_s:g} s.")
    if recording.ending and recording.ending.trigger_index is not None:
        notes.append(f"The trigger came after {frames_in_words(recording.ending.trigger_index)}.")
    if recording.ending and recording.ending.stopped_by:
        notes.append(f"It ended early. {recording.ending.stopped_by}")
    if recording.ending and recording.ending.losses.total:
        notes.append(losses_in_words(recording.ending.losses))
    if gaps := recording.gaps():
        places = [f"{gap.missing or 'a restart'} before frame {gap.before_index}" for gap in gaps]
        notes.append(f"Gaps in the frame ids: {_listed(places)}.")
    return notes


def _check_export(path: Path, progress: Progress | None, cancel: Event | None) -> Verification | None:
    """None for a file of another kind."""
    try:
        export = open_export(path)
    except NotAnExportError:
        return None
    except InputError as error:
        is_named_so = (format := output_for(path)) is not None and format.matches(path)
        if not (is_named_so or is_export(path)):
            return None
        return Verification("an export that cannot be opened", problems=(_without_name(error, path),))
    with export:
        if (provenance := export.provenance) is None:
            return None
        count, damaged, causes = len(export), [], []
        for index in range(count):
            raise_if_cancelled(cancel)
            try:
                export.check(index)
            except InputError as error:
                damaged.append(index)
                causes.append(_without_name(error, path))
            if progress is not None:
                progress((index + 1) / count)
    if not (damaged or export.is_checkable):
        raise InputError(
            f"{path}: It opens, but cannot be checked: Polarlab {provenance.polarlab_version} wrote no checksums into "
            "it. Export it again from its source to get them."
        )
    problems = [f"Damaged frames, counted from 0: {_as_ranges(damaged)}."] if damaged and count > 1 else []
    summary = f"an export of {frames_in_words(count)} with {', '.join(provenance.products)}"
    return Verification(summary + " (simulated)" * provenance.simulated, problems=(*problems, *causes[:1]))


def _check_mueller(path: Path) -> Verification:
    try:
        damaged = [name for name, is_damaged in damaged_arrays(path).items() if is_damaged]
    except InputError as error:
        return Verification("a Mueller image", problems=(str(error),))
    problem = f"These arrays are missing or differ from their checksums: {', '.join(damaged)}. Restore it from a copy."
    return Verification("a Mueller image", problems=(problem,) * bool(damaged))


def _check_archive(path: Path) -> Verification | None:
    """Calibrations, models and the results of measurements are NPZ files, whose every member has a CRC."""
    if path.suffix.lower() != ".npz":
        return None
    summary = "a NumPy archive"
    try:
        with decoding(path), ZipFile(path) as archive:
            member = archive.testzip()
            if not archive.namelist():
                raise InputError("Its list of members is empty or damaged. Restore the file from a copy.")
    except InputError as error:
        return Verification(summary, problems=(_without_name(error, path),))
    if member is None:
        return Verification(summary)
    return Verification(summary, problems=(f"Its member {member!r} is damaged. Restore the file from a copy.",))


def _without_name(error: InputError, path: Path) -> str:
    return str(error).removeprefix(f"{path}: ")


def _check_snapshot(path: Path) -> Verification:
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise InputError(f"{path}: Cannot read the file ({error.strerror}). Check its permissions.") from error
    if not start.startswith(TIFF.signatures):
        raise InputError(f"{path}: {_UNKNOWN if start else 'The file is empty. Copy it again.'}")
    try:
        with closing(tiff.open_tiff(path)) as stack:
            stored, pages = stack.read(0), stack.count
        header = parse_header(stored.description)
    except Exception as error:  # The codecs raise many types for broken data.
        return Verification("a TIFF file", problems=(str(error) if isinstance(error, InputError) else DAMAGED,))
    if header is None:
        raise InputError(f"{path}: {_UNKNOWN}")
    if pages > 1:
        problem = "It holds Polarlab's frames, but is not marked as a recording: it was damaged or saved again."
        return Verification(f"a TIFF file of {pages} pages", problems=(problem,))
    summary = f"a snapshot from {header.frame.source or 'a camera'}{' (simulated)' if header.frame.simulated else ''}"
    if header.describes(stored.pixels):
        return Verification(summary)
    return Verification(summary, problems=("Its pixels were edited or damaged after it was saved. Use the original.",))


def _check_dataset(folder: Path, progress: Progress | None, cancel: Event | None) -> Verification:
    try:
        dataset = Dataset(folder)
    except DamagedError as error:
        # Each scene carries its own checksums, so a lost manifest hides no other damage.
        loose = sorted(path.parent for path in folder.glob(f"[!.]*/{SCENE_RECORD}"))
        _, problems = _check_scenes([partial(_loose_scene, path) for path in loose], progress, cancel)
        return Verification("a dataset without a readable list of scenes", problems=(str(error), *problems))

    scenes = [partial(dataset.scene, name) for name in dataset.stored_names]
    records, problems = _check_scenes(scenes, progress, cancel)
    gone = [
        f"The accepted scene {name} is missing. Restore its folder, or resume to capture it again."
        for name in dataset.missing
    ]
    notes = []
    if unfinished := [name for name in dataset.remaining if name not in dataset.missing]:
        notes.append(f"It is unfinished. `polarlab capture --resume` goes on from {dataset.remaining[0]}.")
    if flagged := [record.name for record in records if record.details.flagged]:
        notes.append(f"Flagged by the checks at capture: {_listed(flagged)}.")
    if others := sorted({path.name for path in folder.iterdir() if path.is_dir()} - set(dataset.stored_names)):
        notes.append(
            f"Other programs may mistake these folders for scenes: {_listed(others)}. "
            "Resuming clears those of an interrupted capture."
        )
    planned = len(dataset.plan.scenes)
    count = f"{len(dataset)} of {planned}" if unfinished or gone else str(planned)
    simulated = " (simulated)" if any(record.details.simulated for record in records) else ""
    summary = f"a dataset of {count} scene{'' if planned == 1 else 's'}{simulated}"
    return Verification(summary, tuple(notes), (*gone, *problems))


def _check_exported_scenes(path: Path, progress: Progress | None, cancel: Event | None) -> Verification | None:
    """None unless `path` is a dataset's export, its manifest, or a part of it that the manifest lists."""
    path = path.resolve()
    folder = next((each for each in (path, *path.parents[:2]) if (each / MANIFEST_NAME).is_file()), None)
    if folder is None:
        return None
    is_all = path in (folder, folder / MANIFEST_NAME)
    try:
        manifest = read_export_manifest(folder / MANIFEST_NAME)
    except InputError as error:
        return Verification("an export without a readable list of scenes", problems=(str(error),)) if is_all else None
    scenes = [scene for scene in manifest.scenes if is_all or (folder / scene.file).is_relative_to(path)]
    if not (scenes or is_all):
        return None
    problems = []
    for done, scene in enumerate(scenes, 1):
        raise_if_cancelled(cancel)
        try:
            scene.checked(folder)
        except InputError as error:
            problems.append(str(error))
        if progress is not None:
            progress(done / len(scenes))
    simulated = " (simulated)" * any(scene.simulated for scene in scenes)
    summary = f"an export of {counted(len(scenes), 'scene')} of {manifest.dataset}{simulated}"
    return Verification(summary, problems=tuple(problems))


def _loose_scene(folder: Path) -> StoredScene:
    return StoredScene(folder, read_record(folder / SCENE_RECORD, SceneRecord))


def _check_scenes(
    openers: Sequence[Callable[[], StoredScene]], progress: Progress | None, cancel: Event | None
) -> tuple[list[SceneRecord], list[str]]:
    records: list[SceneRecord] = []
    problems: list[str] = []
    for done, open_scene in enumerate(openers, 1):
        raise_if_cancelled(cancel)
        try:
            scene = open_scene()
            records.append(scene.record)
            problems.extend(scene.problems())
        except InputError as error:
            problems.append(str(error))
        if progress is not None:
            progress(done / len(openers))
    return records, problems


def _as_ranges(indices: Sequence[int]) -> str:
    runs = ([index for _, index in run] for _, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]))
    return _listed([f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs])
