"""The list of what a batch takes, and of what became of each input."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import plain_tip
from polarlab.app.gui.widgets.painting import draw_notice
from polarlab.app.gui.widgets.words import cause_words, report_words
from polarlab.app.workflows.batch import OutputOutcome, Report

_EMPTY = "The queue is empty. Drop files, folders, recordings or datasets here, or click Add files."
_STATES = {
    "failed": ("Failed", theme.ERROR),
    "cancelled": ("Cancelled", theme.WARNING),
    "planned": ("Waiting", theme.TEXT),
    "written": ("Done", theme.ACCENT),
    "skipped": ("Skipped", theme.MUTED),
}
"""An input with several outputs is in the first of these states that any of them is in."""


class QueueList(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[Path, QTreeWidgetItem] = {}
        self._added: dict[Path, None] = {}
        self._outcomes: dict[Path, list[OutputOutcome]] = defaultdict(list)
        self.setHeaderLabels(["Input", "State", "Result"])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setColumnWidth(0, 230)
        self.setColumnWidth(1, 100)

    @property
    def paths(self) -> list[Path]:
        return list(self._added)

    @property
    def selected_paths(self) -> list[Path]:
        return [path for path in self._added if self._rows[path].isSelected()]

    @property
    def sample_path(self) -> Path:
        """The selected input, or else the first that failed, or else the first."""
        return min(self._rows, key=lambda path: (not self._rows[path].isSelected(), not self._has_failed(path)))

    @property
    def cause(self) -> str:
        """Why that input failed, in full, since its row may cut it short."""
        item = self._rows[self.sample_path] if self._rows and self._has_failed(self.sample_path) else None
        return f"{item.text(0)}: {item.text(2)}" if item else ""

    def _has_failed(self, path: Path) -> bool:
        return any(each.status == "failed" for each in self._outcomes.get(path, ()))

    def add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self._row(path)
            self._added[path] = None

    def _row(self, path: Path) -> QTreeWidgetItem:
        """What a folder turns out to hold is listed under it."""
        if path not in self._rows:
            parent = self._rows[path.parent] if path.parent in self._added else self.invisibleRootItem()
            self._rows[path] = QTreeWidgetItem(parent, [path.name, "Waiting"])
            self._rows[path].setToolTip(0, plain_tip(str(path)))
            if path.parent in self._added:
                parent.setText(1, "")
                parent.setExpanded(True)
        return self._rows[path]

    def keep(self, paths: Sequence[Path]) -> None:
        """List these alone, and forget all results."""
        self._added.clear()
        self._rows.clear()
        self.clear()
        self._outcomes.clear()
        self.add(paths)

    def show_report(self, report: Report) -> None:
        self._outcomes.clear()
        for outcome in report.outcomes:
            self.show_outcome(outcome)

    def show_outcome(self, outcome: OutputOutcome) -> None:
        replaced = outcome.output, outcome.format
        earlier = [each for each in self._outcomes[outcome.source] if (each.output, each.format) != replaced]
        outcomes = self._outcomes[outcome.source] = [*earlier, outcome]
        item = self._row(outcome.source)
        status = next(status for status in _STATES if any(each.status == status for each in outcomes))
        state, colour = _STATES[status]
        causes = dict.fromkeys(each.message.removeprefix(f"{each.source}: ") for each in outcomes if each.message)
        summary = report_words(Report(tuple(outcomes)))
        words = cause_words(" ".join(causes)) or ("" if status == "cancelled" else summary)
        item.setText(1, state)
        item.setForeground(1, QColor(colour))
        item.setText(2, words)
        item.setToolTip(2, plain_tip(words))

    def show_progress(self, path: Path, fraction: float) -> None:
        if path in self._rows:
            self._rows[path].setText(1, f"Working, {fraction:.0%}")

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self._rows:
            with QPainter(self.viewport()) as painter:
                draw_notice(painter, self.viewport(), _EMPTY)
