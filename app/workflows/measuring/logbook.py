"""The window's log. A camera gives it the frames that there is time for, and files give it every frame."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path

from polarlab.app.workflows.live.calibrator import Calibrator
from polarlab.app.workflows.live.playlist import Playlist
from polarlab.app.workflows.live.state import LiveState
from polarlab.app.workflows.measuring.live import FieldOfView, MeasureAnswer, MeasureRequest
from polarlab.app.workflows.measuring.series import FrameGroups, Sourced, corrected
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.frames import RawFrame
from polarlab.processing.experiments import Experiment, MeasurementLog, Origin


@dataclass(eq=False)
class _Backlog:
    """How far the log has come in one file or list of files, and how far playback has."""

    playlist: Playlist
    groups: FrameGroups
    request: MeasureRequest
    calibrator: Calibrator
    next: int
    stop: int
    """One past the furthest position that has been reached."""
    seen: int


class Logbook:
    """Playback skips frames, repeats them and runs backwards, so the log reads the files for itself, in order.

    Any thread may call `follow`, which only takes notes. The rest runs on one thread.
    """

    def __init__(self, path: Path, experiment: Experiment, *, overwrite: bool = False) -> None:
        self.path = path
        self.is_ending = False
        self._file = MeasurementLog(path, experiment, overwrite=overwrite)
        self._kind = type(experiment)
        self._backlogs: dict[object, _Backlog] = {}
        self._queue: deque[_Backlog] = deque()
        self._stream = FrameGroups(1)
        self._streamed: tuple[RawFrame | None, int] = None, 0

    @property
    def rows(self) -> int:
        return self._file.rows

    @property
    def waiting_frames(self) -> int:
        return sum(each.stop - each.next for each in tuple(self._queue))

    def accepts(self, request: MeasureRequest) -> bool:
        """Whether it has regions, and the log's columns. A source without the reference has not."""
        return bool(request.shapes) and type(request.experiment) is self._kind

    def follow(
        self, state: LiveState, field_of_view: FieldOfView | None, request: MeasureRequest, calibrator: Calibrator
    ) -> None:
        """Note how far playback has come. A log begins at a paused frame, or at the first of those that play."""
        playback, shown = state.playback, state.shown
        if self.is_ending or playback is None or shown is None or field_of_view is None:
            return
        if not (request.applies_to(field_of_view) and self.accepts(request)):
            return
        # A file that has grown, or is opened with other settings, gives other readings.
        key = field_of_view, playback.counts, repr(shown.preset)
        if (backlog := self._backlogs.get(key)) is None:
            first = 0 if playback.playing else shown.position
            playlist = Playlist(playback.paths, playback.counts, shown.preset)
            backlog = _Backlog(playlist, FrameGroups(1), request, calibrator, first, first, shown.position)
            self._backlogs[key] = backlog
        has_looped = playback.playing and playback.loop and shown.position < backlog.seen
        backlog.stop = len(backlog.playlist) if has_looped else max(backlog.stop, shown.position + 1)
        backlog.request, backlog.calibrator, backlog.seen = request, calibrator, shown.position
        if backlog.next < backlog.stop and backlog not in self._queue:
            self._queue.append(backlog)

    def next_backlog(self) -> _Backlog | None:
        """To give to `catch_up`. Keep it apart from `follow`."""
        while self._queue and self._queue[0].next >= self._queue[0].stop:
            self._queue.popleft().playlist.close()
        return self._queue[0] if self._queue else None

    def catch_up(self, backlog: _Backlog) -> None:
        """Log one frame. One that cannot be read ends the log, which would otherwise have a gap."""
        request, shown = backlog.request, backlog.playlist.read(backlog.next)
        size, means = request.averaged_frames if isinstance(shown.item, RawFrame) else 1, list[Sourced]()
        if size != backlog.groups.size:
            means, backlog.groups = backlog.groups.flush(), FrameGroups(size)
        means += backlog.groups.push(Origin.of_file(shown.path, [shown.index]), shown.item)
        if backlog.next + 1 == len(backlog.playlist):
            means += backlog.groups.flush()
        self._write(means, request, backlog.calibrator)
        backlog.next += 1

    def add(self, raw: RawFrame, origin: Origin, answer: MeasureAnswer, calibrator: Calibrator) -> None:
        """A camera's frame, which `answer` has measured with those before it."""
        request = answer.request
        if self.is_ending or raw is self._streamed[0] or answer.result is None:
            return
        if not (request.applies_to(answer.field_of_view) and self.accepts(request)):
            return
        if (request.averaged_frames, answer.run) != (self._stream.size, self._streamed[1]):
            self._stream = FrameGroups(request.averaged_frames)
        self._streamed = raw, answer.run
        if request.averaged_frames == 1:
            self._file.write(answer.result, answer.origin)
        else:
            self._write(self._stream.push(origin, raw), request, calibrator)

    def finish(self) -> None:
        """Write the means that were not full yet."""
        for backlog in tuple(self._backlogs.values()):
            self._write(backlog.groups.flush(), backlog.request, backlog.calibrator)

    def close(self) -> None:
        self._file.close()
        for backlog in tuple(self._backlogs.values()):
            backlog.playlist.close()

    def _write(self, means: list[Sourced], request: MeasureRequest, calibrator: Calibrator) -> None:
        for origin, item in means:
            if request.drawn_on and not request.drawn_on.is_that_of(item):
                continue
            if isinstance(item, RawFrame):
                if not item.layout.is_polarized:
                    raise InputError(f"{origin.source} comes from a plain sensor, which measures no polarization.")
                origin, item = corrected(origin, item, *calibrator.verdict(item))
            self._file.write(request.measure(origin, item), origin)
