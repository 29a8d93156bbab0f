"""A folder's entries as cards. A file is read only once its card is painted."""

from collections import OrderedDict, deque
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractListModel, QDateTime, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPixmap
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem
from rich.filesize import decimal

from polarlab.app.gui.base.jobs import Jobs
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import image_over, plain_tip
from polarlab.app.workflows.library.listing import Description, EntryKind, LibraryEntry, describe
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.processing.core.words import counted

THUMBNAIL = QSize(192, 132)
_CARD = QSize(THUMBNAIL.width() + 16, THUMBNAIL.height() + 66)
# Both hold more cards than the largest screen shows.
_MAX_KEPT = 600
_MAX_WANTED = 256
_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class Shelf(QAbstractListModel):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.entries: list[LibraryEntry] = []
        self._jobs, self._pixel_ratio = jobs, 1.0
        self._rows: dict[LibraryEntry, int] = {}
        self._kept: OrderedDict[LibraryEntry, tuple[Description, QPixmap | None]] = OrderedDict()
        self._wanted: deque[LibraryEntry] = deque(maxlen=_MAX_WANTED)
        self._reading: LibraryEntry | None = None

    def show_entries(self, entries: list[LibraryEntry]) -> None:
        self.beginResetModel()
        self.entries, self._rows = entries, {entry: row for row, entry in enumerate(entries)}
        self._wanted.clear()
        self.endResetModel()

    def forget(self) -> None:
        self._kept.clear()

    def drop_requests(self) -> None:
        """For cards that may have left the screen. Those that have not will ask again as they are painted."""
        self._wanted.clear()

    def known(self, entry: LibraryEntry) -> Description | None:
        return self._kept[entry][0] if entry in self._kept else None

    def kind_of(self, entry: LibraryEntry) -> EntryKind:
        """A frame may turn out to be a picture once it is read."""
        return (self.known(entry) or entry).kind

    def suit_screen(self, pixel_ratio: float) -> None:
        if pixel_ratio != self._pixel_ratio:
            self._pixel_ratio = pixel_ratio
            self.forget()

    def fetch(self, entry: LibraryEntry) -> tuple[Description | None, QPixmap | None]:
        """What is known now. `dataChanged` tells when the rest has been read."""
        if entry in self._kept:
            self._kept.move_to_end(entry)
            return self._kept[entry]
        if entry != self._reading and entry not in self._wanted:
            self._wanted.append(entry)
            self._read_next()
        return None, None

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.entries)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.entries[index.row()].path.name
        if role == Qt.ItemDataRole.ToolTipRole:
            known = self.known(entry := self.entries[index.row()])
            return plain_tip(f"{entry.path.name}: {known.fault}" if known and known.fault else entry.path.name)
        return None

    def _read_next(self) -> None:
        """One at a time, which leaves the other cores to a camera."""
        if self._reading is None and self._wanted:
            entry = self._reading = self._wanted.popleft()
            size = THUMBNAIL * self._pixel_ratio
            self._jobs.start(
                "",
                lambda _: describe(entry, size.width(), size.height()),
                partial(self._keep, entry),
                lambda error: self._keep(entry, Description(entry.kind, fault=operator_message(error))),
            )

    def _keep(self, entry: LibraryEntry, description: Description) -> None:
        pixels, self._reading = description.thumbnail, None
        pixmap = None if pixels is None else QPixmap.fromImage(image_over(pixels))
        self._kept[entry] = replace(description, thumbnail=None), pixmap
        if len(self._kept) > _MAX_KEPT:
            self._kept.popitem(last=False)
        if entry in self._rows:
            self.dataChanged.emit(index := self.index(self._rows[entry]), index)
        self._read_next()


class Card(QStyledItemDelegate):
    def __init__(self, shelf: Shelf) -> None:
        super().__init__(shelf)
        self._shelf = shelf
        self._folder_icon = theme.icon("open")

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return _CARD

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        entry = self._shelf.entries[index.row()]
        self._shelf.suit_screen(painter.device().devicePixelRatioF())
        known, pixmap = self._shelf.fetch(entry)
        card = option.rect.adjusted(4, 4, -4, -4)
        place = QRect(card.x() + 4, card.y() + 4, THUMBNAIL.width(), THUMBNAIL.height())
        painter.save()
        is_selected = option.state & QStyle.StateFlag.State_Selected
        painter.fillRect(card, QColor(theme.SELECTED if is_selected else theme.PANEL))
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QColor(theme.ACCENT))
            painter.drawRect(card.adjusted(0, 0, -1, -1))
        painter.fillRect(place, QColor(theme.WINDOW))
        painter.setFont(theme.font(11))
        if pixmap:
            painter.drawPixmap(place, pixmap)
        elif entry.kind is EntryKind.FOLDER:
            self._folder_icon.paint(painter, place.adjusted(70, 40, -70, -40))
        elif known:
            painter.setPen(QColor(theme.ERROR if known.fault else theme.MUTED))
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            painter.drawText(place.adjusted(8, 4, -8, -4), flags, (known.fault or " ".join(known.notes))[:200])
        lines = (entry.path.name, " · ".join(contents(entry, known)), " · ".join(storage(entry)))
        for number, line in enumerate(lines):
            painter.setFont(theme.font(11 if number else 12))
            painter.setPen(QColor(theme.MUTED if number else theme.TEXT))
            text = painter.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, place.width())
            painter.drawText(place.x(), place.bottom() + 17 + 15 * number, text)
        painter.setFont(theme.font(10, bold=True))
        left = place.x() + 4
        for mark, colour in marks(known).items():
            tag = QRect(left, place.y() + 4, painter.fontMetrics().horizontalAdvance(mark) + 8, 15)
            painter.fillRect(tag, QColor(colour))
            painter.setPen(QColor(theme.CANVAS))
            painter.drawText(tag, Qt.AlignmentFlag.AlignCenter, mark)
            left = tag.right() + 4
        painter.restore()


def marks(known: Description | None) -> dict[str, str]:
    """Each with its colour."""
    simulated = {"SIMULATED": theme.WARNING} if known and known.is_simulated else {}
    return simulated | ({"CUT OFF": theme.ERROR} if known and known.is_cut_off else {})


def contents(entry: LibraryEntry, known: Description | None) -> list[str]:
    facts, is_series = [(known or entry).kind.value], entry.kind in (EntryKind.RECORDING, EntryKind.DATASET)
    if known and known.count is not None and (known.count != 1 or is_series):
        facts.append(counted(known.count, "scene" if entry.kind is EntryKind.DATASET else "frame"))
    elif known and known.size_px:
        facts.append("{}×{}".format(*known.size_px))
    return facts


def storage(entry: LibraryEntry) -> list[str]:
    # Python's own conversion raises, on Windows, for the wild dates that cameras and copies can leave.
    modified = QDateTime.fromSecsSinceEpoch(int(entry.modified_s))
    facts = [modified.toString("yyyy-MM-dd HH:mm")] if entry.modified_s > 0 else []
    if entry.kind not in (EntryKind.FOLDER, EntryKind.DATASET):
        facts.append(decimal(entry.size_bytes))
    return facts
