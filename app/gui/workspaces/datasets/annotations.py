"""Tags and notes on their way to the disk."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from polarlab.app.gui.base.jobs import Jobs
from polarlab.app.workflows.datasets.browse import Listing, annotate
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.files.scenes.finding import SceneSource

_PAUSE_MS = 700


def split_tags(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (" ".join(tag.split()) for tag in text.split(",")))))


class Annotations(QObject):
    """Saves when typing pauses, a scene at a time. What cannot be saved is kept for another try."""

    changed = Signal()

    def __init__(self, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self.unsaved: dict[tuple[Path, str], tuple[tuple[str, ...], str]] = {}
        self.fault = ""
        self._jobs = jobs
        self._is_saving = False
        self._waiting: list[Callable[[], object]] = []
        self.timer = QTimer(self, interval=_PAUSE_MS, singleShot=True)
        self.timer.timeout.connect(self.save)

    def note(self, folder: Path, entry: SceneSource) -> None:
        self.unsaved[folder, entry.name] = entry.tags, entry.notes
        self.timer.start()
        self.changed.emit()

    def restore(self, listing: Listing) -> None:
        for entry in listing.entries:
            entry.tags, entry.notes = self.unsaved.get((listing.path, entry.name), (entry.tags, entry.notes))

    def then(self, go_on: Callable[[], object]) -> None:
        """Call back once all is saved, or saving has failed."""
        self._waiting.append(go_on)
        self.save()

    def save(self) -> None:
        self.timer.stop()
        if self._is_saving:
            return
        if not self.unsaved:
            self._rest("")
            return
        key, values = next(iter(self.unsaved.items()))

        def saved(_: None) -> None:
            self._is_saving = False
            if self.unsaved[key] == values:
                del self.unsaved[key]
            self.save()

        def failed(error: BaseException) -> None:
            self._is_saving = False
            self.unsaved[key] = self.unsaved.pop(key)  # To the back, so that it does not hold up the others.
            self._rest(f"The tags and notes of {key[1]} are not saved. {operator_message(error)}")

        self._is_saving = True
        self._jobs.start("", lambda _: annotate(*key, *values), saved, failed, must_finish=True)

    def _rest(self, fault: str) -> None:
        self.fault, waiting, self._waiting = fault, self._waiting, []
        self.changed.emit()
        for go_on in waiting:
            go_on()
