"""The manual's window: its contents and a search, beside the page."""

from collections.abc import Iterable

from PySide6.QtCore import QMargins, QRect, QSignalBlocker, QSize, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QKeyEvent
from PySide6.QtWidgets import QDialog, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from polarlab.app.gui.shell.manual_page import PageView
from polarlab.app.gui.shell.manual_text import ManualSection, read_manual, search
from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import action, disable_because, explain, paragraph, plain_tip, say
from polarlab.app.gui.widgets.layouts import ToolBar, stack
from polarlab.app.gui.widgets.results import ENTER_KEYS

_SIZE = QSize(1120, 820)
_SECTION = Qt.ItemDataRole.UserRole


class ManualWindow(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self._pages = read_manual()
        self._before: list[tuple[str, int]] = []
        self._after: list[tuple[str, int]] = []
        self._listed: list[tuple[QTreeWidgetItem, ManualSection]] = []
        self._words: list[str] = []
        self.view = PageView()
        self.search_edit = QLineEdit(placeholderText="Search the manual", clearButtonEnabled=True)
        tip = "List the sections with this phrase, or else with all its words (Ctrl+F). Enter shows the next."
        explain(self.search_edit, tip)
        self.contents = QTreeWidget()
        self.contents.setHeaderHidden(True)
        self.contents.setIndentation(14)
        self.contents.setFixedWidth(270)
        self.note = paragraph("warning")
        self.note.setContentsMargins(12, 6, 12, 6)
        bar = ToolBar()
        bar.addWidget(self.search_edit)
        self.search_edit.setFixedWidth(258)
        bar.addSeparator()
        back, forward = lambda: self._step(self._before, self._after), lambda: self._step(self._after, self._before)
        self.back_action = action(bar, "Back", "Alt+Left", "Return to where you were", back, icon="left")
        self.forward_action = action(bar, "Forward", "Alt+Right", "Undo Back", forward, icon="right")
        action(self, "Search", "Ctrl+F", "Search the manual", self._start_search)
        body = stack(self.contents, self.view, grows=self.view, across=True)
        self.setLayout(stack(bar, self.note, body, grows=body))
        # Left to place itself on a low screen, it would have its title bar above the top.
        room = self.screen().availableGeometry().marginsRemoved(QMargins(20, 50, 20, 20))
        place = QRect(room.topLeft(), room.size().boundedTo(_SIZE))
        place.moveCenter(room.center())
        self.setGeometry(place)

        self.view.anchorClicked.connect(self._follow)
        self.search_edit.textChanged.connect(self._list)
        self.contents.currentItemChanged.connect(self._choose)
        self.contents.itemClicked.connect(self._choose)
        self._list()

    def show_topic(self, link: str) -> None:
        self.search_edit.clear()
        self.show()
        self.raise_()
        self.activateWindow()
        self._follow(QUrl(link))
        self.view.setFocus()

    def go_to(self, page: str, anchor: str = "") -> None:
        before = self._place
        self._show_page(page)
        self.view.scroll_to(anchor)
        if before[0] and before != self._place:
            self._before.append(before)
            self._after.clear()
        self._show_place(anchor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS and self.search_edit.hasFocus():
            found = [item for item, _ in self._listed if item.parent()]
            current = self.contents.currentItem()
            if found and self.search_edit.text():
                self.contents.setCurrentItem(found[(found.index(current) + 1) % len(found) if current in found else 0])
        elif event.key() == Qt.Key.Key_Escape and self.search_edit.text():
            self.search_edit.clear()
        else:
            super().keyPressEvent(event)

    @property
    def _place(self) -> tuple[str, int]:
        return self.view.page_name, self.view.verticalScrollBar().value()

    def _show_page(self, page: str) -> None:
        if page != self.view.page_name:
            self.view.show_page(self._pages[page])
            self.view.highlight(self._words)
            self.setWindowTitle(f"{self._pages[page].title} – Polarlab manual")

    def _show_place(self, anchor: str = "") -> None:
        say(self.note, "")
        disable_because(self.back_action, None if self._before else "This is where you started.")
        disable_because(self.forward_action, None if self._after else "You have not gone back.")
        here = [(item, section) for item, section in self._listed if section.page == self.view.page_name]
        if here:
            item = next((item for item, section in here[::-1] if section.anchor == anchor), here[0][0])
            with QSignalBlocker(self.contents):
                self.contents.setCurrentItem(item)
                here[0][0].setExpanded(True)

    def _step(self, source: list[tuple[str, int]], target: list[tuple[str, int]]) -> None:
        target.append(self._place)
        page, position = source.pop()
        self._show_page(page)
        self.view.verticalScrollBar().setValue(position)
        self._show_place()

    def _follow(self, link: QUrl) -> None:
        page = link.path().removesuffix(".md") or self.view.page_name
        if link.scheme() in ("http", "https"):
            QDesktopServices.openUrl(link)
        elif page in self._pages:
            self.go_to(page, link.fragment())
        else:
            say(self.note, f"{link.path().lstrip('./')} is in Polarlab's source code, and not in this manual.")

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item:
            section = self._listed[item.data(0, _SECTION)][1]
            self.go_to(section.page, section.anchor)
            self.view.reveal_highlight()

    def _start_search(self) -> None:
        self.search_edit.setFocus()
        self.search_edit.selectAll()

    def _list(self) -> None:
        words = self._words = self.search_edit.text().split()
        if words and any(search(page, [" ".join(words)]) for page in self._pages.values()):
            words = self._words = [" ".join(words)]
        with QSignalBlocker(self.contents):
            self.contents.clear()
            self._listed = []
            for page in self._pages.values():
                found = search(page, words) if words else [each for each in page.sections if each.level == 2]
                if found or not words:
                    self._add_page(page.sections[0], found).setExpanded(bool(words))
        self.view.highlight(words)
        if not words:
            self._show_place()
        say(self.note, "" if self._listed else "No section holds all of these words. Try fewer, or other ones.")

    def _add_page(self, start: ManualSection, sections: Iterable[ManualSection]) -> QTreeWidgetItem:
        def add(parent: QTreeWidgetItem, section: ManualSection) -> QTreeWidgetItem:
            item = QTreeWidgetItem(parent, [section.title])
            item.setToolTip(0, plain_tip(section.title))
            item.setData(0, _SECTION, len(self._listed))
            self._listed.append((item, section))
            return item

        top = add(self.contents.invisibleRootItem(), start)
        top.setFont(0, theme.font(bold=True))
        for section in sections:
            add(top, section)
        return top
