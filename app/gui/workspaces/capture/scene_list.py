"""The plan's scenes, each with its state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import explain, plain_tip
from polarlab.processing.checks import Verdict
from polarlab.processing.files.dataset.format import DamagedError
from polarlab.processing.files.dataset.reader import Dataset, is_dataset
from polarlab.processing.files.plan import Plan


@dataclass(frozen=True)
class Standing:
    words: str
    colour: str = theme.MUTED
    reasons: str = ""


TO_DO = Standing("to do")


@dataclass(frozen=True)
class Survey:
    """What a folder holds already. `plan` is None where that is no dataset."""

    folder: Path
    plan: Plan | None
    stored: Mapping[str, Standing]


def standing_of(verdict: Verdict | None, flagged: bool) -> Standing:
    reasons = " ".join(finding.sentence for finding in verdict.findings) if verdict else ""
    if flagged:
        return Standing("flagged: " + ", ".join(verdict.kinds if verdict else ()), theme.WARNING, reasons)
    return Standing("accepted", theme.CHANNEL_COLOURS["G"], reasons)


def survey(folder: Path) -> Survey:
    if not is_dataset(folder):
        return Survey(folder, None, {})
    dataset, stored = Dataset(folder), {}
    for name in dataset.stored_names:
        try:
            details = dataset.scene(name).record.details
            stored[name] = standing_of(details.verdict, details.flagged)
        except DamagedError as error:
            stored[name] = Standing("damaged", theme.ERROR, str(error))
    return Survey(folder, dataset.plan, stored)


class CapturedSceneList(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self._names: Sequence[str] = ()
        self._shown: Mapping[str, Standing] = {}
        self._current = ""
        self.setHeaderLabels(["Scene", "State"])
        explain(self, "The plan's scenes. Select stored ones to retake them.")
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setMinimumHeight(90)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)

    @property
    def selected(self) -> list[str]:
        return [item.text(0) for item in self.selectedItems()]

    def show_scenes(self, names: Sequence[str], stored: Mapping[str, Standing], current: str) -> None:
        standings = {**stored, current: Standing("on the table", theme.ACCENT)}
        if names != self._names:
            self._names, self._shown = names, {}
            self.clear()
            self.addTopLevelItems([QTreeWidgetItem([name, TO_DO.words]) for name in names])
        elif standings == self._shown:
            return
        for index, name in enumerate(names):
            if item := self.topLevelItem(index):
                standing = standings.get(name, TO_DO)
                item.setText(1, standing.words)
                item.setForeground(1, QColor(standing.colour))
                item.setToolTip(1, plain_tip(standing.reasons or standing.words))
                if name == current != self._current:
                    self.scrollToItem(item, QTreeWidget.ScrollHint.PositionAtCenter)
        self._shown, self._current = standings, current
