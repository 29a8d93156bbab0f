"""The inputs of a batch: finding them, and knowing them again."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from itertools import chain, groupby
from pathlib import Path
from threading import Event

from polarlab.app.workflows.batch.cluster import ClusterError
from polarlab.app.workflows.batch.outputs import request_in
from polarlab.app.workflows.batch.settings import ExportSettings
from polarlab.app.workflows.calibration.store import Lookup
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.calibration import Calibration
from polarlab.processing.core.errors import CancelledError, InputError, PolarlabError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.files.inputs import find_inputs, open_input
from polarlab.processing.files.opened import Input, Item
from polarlab.processing.images.image import NO_METHOD
from polarlab.processing.images.provenance import Provenance, SourceFile
from polarlab.processing.storage.metadata import FrameMetadata

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BatchSource:
    path: Path
    stem: str
    open: Callable[[], Input]
    origin: str
    """Tells this input from another of its name, without putting a folder's name into files that are shared."""
    content: str
    """A checksum of all that is exported."""
    count: int
    frames: range
    file: SourceFile | None = None
    scenes: Mapping[int, tuple[str, SourceFile | None]] | None = None
    """For a dataset, each chosen scene's name and checksum."""
    stamps: Mapping[int, Mapping[Path, tuple[int, int] | None]] = field(default_factory=dict)
    """The size and time of each item's own files, or under the first frame, of the whole input's."""
    calibration: Lookup | None = None
    """Chosen by the first frame for all of them, so that no output mixes corrected frames with others."""
    made: Provenance | None = None
    """How an export that holds its mosaic made its other products. What the batch does not state stays so."""
    kept: tuple[str, ...] = ()
    """Which of its `method` and `calibration` stay."""
    steady_key: str = ""
    """With Steady, stands for the earlier frames that go into its own."""
    series: "Sequence[BatchSource]" = field(default=(), repr=False, compare=False)
    """With Steady, the files of single frames that it is one of."""
    place_in_series: int = 0

    @property
    def is_single(self) -> bool:
        return self.count == 1 and self.scenes is None

    @property
    def applied(self) -> Calibration | None:
        return None if self.calibration is None else self.calibration.calibration

    def file_of(self, index: int) -> SourceFile | None:
        return self.file if self.scenes is None else self.scenes[index][1]

    def content_of(self, index: int) -> str:
        file = self.file_of(index)
        return self.content if self.scenes is None or file is None else file.sha256

    def place_of(self, index: int) -> int | None:
        return index if self.count > 1 and self.scenes is None else None

    def require_unchanged(self, index: int) -> None:
        """A queue may wait hours, and the checksum in an export must be that of what was read."""
        stamps = self.stamps.get(index) or self.stamps.get(self.frames[0], {})
        if any(_stamp(path) != stamp for path, stamp in stamps.items()):
            raise InputError(f"{self.path}: It has changed since the batch was planned. Export it again.")


def describe(path: Path, settings: ExportSettings, cancel: Event | None) -> BatchSource:
    keeps_calibration = settings.calibration == "stored"
    is_raw_alone = settings.products == ("raw",) and not settings.has_pictures
    opener = partial(open_input, path, settings.importing, prefer_raw=is_raw_alone or not keeps_calibration, quiet=True)
    with opener() as opened:
        for note in opened.notes:
            _log.warning("%s: %s", path, note)
        count = len(opened)
        frames = range(count) if settings.frames is None else settings.frames.within(count)
        if not frames:
            held = f"only frames 0 to {count - 1}, and none of {settings.frames}" if count else "no frame"
            raise InputError(f"{path}: It holds {held}. Choose another range or file.")
        watched = (
            {index: opened.files(index) for index in frames}
            if opened.scene_names or opened.kind == "series"
            else {frames[0]: opened.all_files()}
        )
        stamps = {index: {file: _stamp(file) for file in files} for index, files in watched.items()}
        source = BatchSource(path, opened.stem, opener, origin_of(path), "", count, frames, stamps=stamps)
        if (made := opened.provenance) and "raw" in made.products and made.method != NO_METHOD:
            # A mosaic that reopens with neither an image nor a correction is a raw frame, however it is opened.
            is_settled = bool(made.calibration or {"channels", "stokes"} & set(made.products))
            kept = ("method",) * (not settings.afresh) + ("calibration",) * (keeps_calibration and is_settled)
            source = replace(source, made=made, kept=kept)
        if not opened.scene_names:
            file = opened.whole_source()
            return replace(source, file=file, content=file.sha256)
        scenes: dict[int, tuple[str, SourceFile | None]] = {}
        for index in frames:
            raise_if_cancelled(cancel)
            try:
                scenes[index] = opened.name(index), opened.source(index)
            except InputError:
                # The fault shows when the scene is read, and costs that scene alone.
                scenes[index] = opened.name(index), None
        joined = "".join(checksum.sha256 for _, checksum in scenes.values() if checksum)
        return replace(source, scenes=scenes, content=sha256(joined.encode()).hexdigest())


def describe_item(item: Item, name: str) -> BatchSource:
    if isinstance(item, RawFrame):
        content = sha256(item.pixels.tobytes() + FrameMetadata.of(item).to_json().encode())
    else:
        content = sha256(item.channels.tobytes())
    opener = partial(Input, Path(name), "frame", 1, lambda _: item, name)
    return BatchSource(Path(name), name, opener, "memory", content.hexdigest(), 1, range(1))


def find_sources(named: Iterable[Path], folder: Path, settings: ExportSettings) -> dict[Path, str | None]:
    """Each input once, with its fault if it has one already. What an earlier run wrote among them is left out."""
    found: dict[str, tuple[Path, str | None]] = {}
    # The files of one angle set or series are one input, which shows only when they are asked about together.
    runs = (find_inputs(run, settings.importing) if is_file else run for is_file, run in groupby(named, os.path.isfile))
    for path in chain.from_iterable(runs):
        try:
            inside = find_inputs([path], settings.importing)
            if os.path.isdir(path) and inside != [path]:  # noqa: PTH112 - this one never raises
                inside = _without_outputs(inside, path, folder)
                if lossy := sum(file.suffix.lower() in (".jpg", ".jpeg") for file in path.iterdir()):
                    _log.warning("%s: JPEG files cannot give right numbers, and are left out (%d).", path, lossy)
            if not inside:
                raise InputError(f"{path}: There is nothing to convert directly in this folder. Name another.")
        except Exception as error:
            found[origin_of(path)] = path, explain(path, error)
        else:
            for each in inside:
                found.setdefault(origin_of(each), (each, None))
    return dict(found.values())


def origin_of(path: Path) -> str:
    return sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()[:16]


def explain(path: Path, error: Exception) -> str:
    """One line for the report. What ends the whole batch is raised again."""
    if isinstance(error, CancelledError | ClusterError):
        raise error
    if not isinstance(error, PolarlabError):
        _log.error("Converting %s failed", path, exc_info=error)
    message = operator_message(error)
    return message if isinstance(error, PolarlabError) and path.name in message else f"{path}: {message}"


def _without_outputs(paths: list[Path], named: Path, folder: Path) -> list[Path]:
    """A folder of nothing but exports can still be converted further, into another folder."""
    output = Path(os.path.realpath(folder))
    writes_inside = output.is_relative_to(os.path.realpath(named))
    requests = {path: request_in(path) or {} for path in paths}
    has_originals = any("origin" not in request for request in requests.values())

    def is_output(path: Path) -> bool:
        is_in_output = writes_inside and Path(os.path.realpath(path)).is_relative_to(output)
        request = requests[path]
        return "origin" in request and (has_originals or is_in_output or "figure" in request)

    kept = [path for path in paths if not is_output(path)]
    if len(kept) < len(paths) and not writes_inside:
        _log.warning("%s: %d earlier exports were left out. Name them to convert them.", named, len(paths) - len(kept))
    return kept


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
