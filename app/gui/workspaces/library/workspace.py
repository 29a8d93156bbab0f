"""The Library workspace: a folder by thumbnail, beside what is known of the selection and what to do with it."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator
from PySide6.QtCore import QDateTime, QItemSelection, QItemSelectionModel, Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QListView, QPlainTextEdit, QSizePolicy, QVBoxLayout

from polarlab.app.gui.base.jobs import Job
from polarlab.app.gui.base.keeping import grabber, offer_saving
from polarlab.app.gui.base.settings import Remembered, one_of
from polarlab.app.gui.base.workspace import Services, Workspace
from polarlab.app.gui.widgets.banner import show_in_desktop
from polarlab.app.gui.widgets.controls import action, choice_box, disable_because, explain, plain_label, push_button
from polarlab.app.gui.widgets.folding import flanked
from polarlab.app.gui.widgets.layouts import ToolBar, stack
from polarlab.app.gui.widgets.saving import ask_for_folder
from polarlab.app.gui.workspaces.datasets.workspace import DatasetsWorkspace
from polarlab.app.gui.workspaces.export.workspace import BatchWorkspace
from polarlab.app.gui.workspaces.library.shelf import Card, Shelf, contents, marks, storage
from polarlab.app.workflows.library.listing import EntryKind, LibraryEntry, list_folder
from polarlab.app.workflows.library.verify import verify
from polarlab.app.workflows.live.saving.tables import NumberTable
from polarlab.app.workflows.runtime.faults import operator_message
from polarlab.app.workflows.runtime.places import default_output_folder
from polarlab.processing.core.errors import InputError
from polarlab.processing.core.progress import raise_if_cancelled
from polarlab.processing.core.words import counted

_ORDERS: dict[str, Callable[[LibraryEntry], Any]] = {
    "Newest first": lambda entry: -entry.modified_s,
    "Oldest first": lambda entry: entry.modified_s,
    "By name": lambda entry: 0,
    "By kind": lambda entry: list(EntryKind).index(entry.kind),
    "Largest first": lambda entry: -entry.size_bytes,
}
_HAVE_CHECKSUMS = (EntryKind.SNAPSHOT, EntryKind.RECORDING, EntryKind.DATASET, EntryKind.EXPORT)
_EMPTY = (
    "Nothing is here yet. Snapshots, recordings, datasets and exports appear once they are saved in this folder.\n"
    "Click Folder to look elsewhere."
)


class _Remembered(Remembered):
    folder: Path | None = None
    order: Annotated[str, AfterValidator(one_of(_ORDERS))] = "Newest first"


class LibraryWorkspace(Workspace):
    title = "Library"
    manual_topic = "files.md#open"

    def __init__(self, services: Services) -> None:
        super().__init__(services)
        self._remembered = services.settings.section("library", _Remembered)
        self._entries: list[LibraryEntry] = []
        self._verdicts: dict[LibraryEntry, str] = {}
        self._listing: Job | None = None
        self._empty_words = ""
        self.shelf = Shelf(services.jobs)
        self.view = QListView(viewMode=QListView.ViewMode.IconMode, uniformItemSizes=True)
        self.view.setMovement(QListView.Movement.Static)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        self.view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.view.setFrameShape(QFrame.Shape.NoFrame)
        self.view.setProperty("role", "cards")
        self.view.setModel(self.shelf)
        self.view.setItemDelegate(Card(self.shelf))
        menu = offer_saving(self.view, services, "library", picture=grabber(self.view), numbers=self._listed)
        menu.fillers.insert(0, lambda _: menu.addActions(self.view.actions()))
        self.message = plain_label(role="muted", wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        QVBoxLayout(self.view.viewport()).addWidget(self.message)
        body = flanked(self.view, right=self._side_panel())
        self.setLayout(stack(self._tool_bar(), body, grows=body))
        self.setFocusProxy(self.view)
        self.menus = {"&File": [*self._folder_actions, None, *self.buttons], "&Edit": [self._filter_action]}

        self.view.activated.connect(self._open)
        self.view.selectionModel().selectionChanged.connect(self._show_selection)
        self.view.verticalScrollBar().valueChanged.connect(self._on_scrolled)
        self.shelf.dataChanged.connect(self._show_selection)
        self._show_selection()

    @property
    def folder(self) -> Path:
        return self._remembered.folder or default_output_folder()

    @property
    def selection(self) -> list[LibraryEntry]:
        selected = self.view.selectionModel().selection()
        spans = map(selected.at, range(selected.count()))
        rows = {row for span in spans for row in range(span.top(), span.bottom() + 1)}
        return [self.shelf.entries[row] for row in sorted(rows)]

    def show_folder(self, folder: Path | None) -> None:
        """None is the folder in which Polarlab saves by default."""
        self._remembered.folder = folder
        self._entries, self._empty_words = [], "Reading the folder…"
        self.filter_edit.clear()
        self._arrange()
        self._list()

    def showEvent(self, event: QShowEvent) -> None:
        self._list()

    def make_room(self, wanted: bool) -> None:
        self._panel.setFixedWidth(180 if wanted else 272)

    def _tool_bar(self) -> ToolBar:
        bar = ToolBar()
        home = partial(self.show_folder, None)
        self._folder_actions = [
            action(bar, "&Folder…", "Ctrl+O", "Choose the folder to browse", self._browse, icon="open"),
            action(bar, "&Home", "Alt+Home", "Go to where Polarlab saves by default", home),
            up := action(bar, "&Up", "Alt+Up", "Go to the folder above", lambda: self.show_folder(self.folder.parent)),
            action(bar, "&Refresh", "F5", "Read the folder and its files again", self._refresh),
        ]
        self.up_action = up
        bar.addSeparator()
        self.summary = plain_label()
        self.summary.setMinimumWidth(1)
        self.summary.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.filter_edit = QLineEdit(placeholderText="Filter by name", clearButtonEnabled=True)
        self.filter_edit.setFixedWidth(170)
        explain(self.filter_edit, "Show only the names that hold all of these words (Ctrl+F)")
        kinds = [(f"{kind.value}s", kind) for kind in EntryKind]
        self.kind_box = choice_box("Show one kind only", [("All kinds", None), *kinds])
        self.order_box = choice_box("The order of the cards. Folders come first.", [(name, name) for name in _ORDERS])
        self.order_box.setCurrentText(self._remembered.order)
        for widget in (self.summary, self.filter_edit, self.kind_box, self.order_box):
            bar.addWidget(widget)
        for signal in (self.filter_edit.textChanged, self.kind_box.activated, self.order_box.activated):
            signal.connect(self._arrange)
        self._filter_action = action(
            self, "F&ilter by name", "Ctrl+F", "Type part of a name", self.filter_edit.setFocus
        )
        return bar

    def _side_panel(self) -> QFrame:
        self._panel = QFrame()
        self._panel.setProperty("role", "panel")
        self.make_room(False)
        self.details = QPlainTextEdit(readOnly=True)
        self.details.setFrameShape(QFrame.Shape.NoFrame)
        self.details.setPlaceholderText("Select a card to see more of it.")
        view = self.view
        open_dataset, queue = partial(self._hand_to, DatasetsWorkspace), partial(self._hand_to, BatchWorkspace)
        self.live_action = action(view, "Open in &Live", "", "Show it, or play them", self._play)
        self.datasets_action = action(view, "Open in &Datasets", "", "Browse its scenes", open_dataset)
        self.verify_action = action(view, "&Verify", "", "Compare all of it with its checksums", self._verify)
        self.queue_action = action(view, "Add to the &batch queue", "Ctrl+B", "Export the selection", queue)
        self.reveal_action = action(view, "Show in the file &manager", "", "Open its folder", self._reveal)
        self.buttons = {
            each: push_button(each.iconText(), each.property("tip"), each.trigger) for each in view.actions()
        }
        column = QVBoxLayout(self._panel)
        column.addWidget(self.details, 1)
        for button in self.buttons.values():
            column.addWidget(button)
        return self._panel

    def _listed(self) -> NumberTable:
        def row(entry: LibraryEntry) -> list[object]:
            modified = QDateTime.fromSecsSinceEpoch(int(entry.modified_s)).toString(Qt.DateFormat.ISODate)
            facts = [entry.size_bytes or None, modified if entry.modified_s > 0 else None, self._verdicts.get(entry)]
            return [entry.path.name, self.shelf.kind_of(entry).value, *facts]

        return NumberTable(["Name", "Kind", "Size (bytes)", "Modified", "Verified"], [*map(row, self.shelf.entries)])

    def _browse(self) -> None:
        ask_for_folder(self, "Browse a folder", self.folder, self.show_folder)

    def _refresh(self) -> None:
        self.shelf.forget()
        self._verdicts.clear()
        self._list()

    def _list(self) -> None:
        if self._listing:
            self._listing.cancel.set()
        folder, is_home = self.folder, self._remembered.folder is None
        self._listing = self.services.jobs.start(
            "",
            lambda job: [] if is_home and not folder.exists() else list_folder(folder, job.cancel),
            partial(self._show_entries, _EMPTY),
            lambda error: self._show_entries(operator_message(error), []),
        )

    def _show_entries(self, empty_words: str, entries: list[LibraryEntry]) -> None:
        self._entries, self._empty_words = sorted(entries, key=lambda entry: entry.name_order), empty_words
        self._arrange()

    def _arrange(self) -> None:
        words, kind = self.filter_edit.text().casefold().split(), self.kind_box.currentData()
        self._remembered.order = self.order_box.currentText()
        order, selected = _ORDERS[self._remembered.order], {entry.path for entry in self.selection}
        shown = [
            entry
            for entry in self._entries
            if kind in (None, entry.kind) and all(word in entry.path.name.casefold() for word in words)
        ]
        shown.sort(key=lambda entry: (entry.kind is not EntryKind.FOLDER, order(entry)))
        if shown != self.shelf.entries:
            self.shelf.show_entries(shown)
            self._select([entry.path in selected for entry in shown])
        self.view.viewport().update()
        self.message.setText("Nothing matches the filter." if self._entries else self._empty_words)
        self.message.setVisible(not shown)
        total = len(self._entries)
        part = f"{len(shown):,} of " if len(shown) < total else ""
        name = self.fontMetrics().elidedText(self.folder.name or str(self.folder), Qt.TextElideMode.ElideMiddle, 280)
        self.summary.setText(f"{name} · {part}{counted(total, 'item')}")
        explain(self.summary, str(self.folder))
        disable_because(self.up_action, "There is no folder above." if self.folder.parent == self.folder else None)
        self._show_selection()

    def _select(self, wanted: list[bool]) -> None:
        """As runs, since Qt is slow with thousands of separate rows."""
        selection, row = QItemSelection(), 0
        for is_wanted, run in groupby(wanted):
            first, row = row, row + len(list(run))
            if is_wanted:
                selection.select(self.shelf.index(first), self.shelf.index(row - 1))
        self.view.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.Select)

    def _on_scrolled(self) -> None:
        self.shelf.drop_requests()
        self.view.viewport().update()

    def _show_selection(self) -> None:
        selection = self.selection
        kinds = {self.shelf.kind_of(entry) for entry in selection}
        nothing = None if selection else "Select something first."
        pictures = "A picture holds no numbers to open." if kinds == {EntryKind.PICTURE} else None
        is_one_set = len(selection) == 1 and (kinds <= {EntryKind.DATASET, EntryKind.FOLDER} or _is_mat(selection[0]))
        has_checksums = any(kind in _HAVE_CHECKSUMS for kind in kinds)
        reasons: dict[QAction, str | None] = {
            self.live_action: nothing or pictures,
            self.datasets_action: None if is_one_set else "Select one dataset, folder of scenes or MAT file.",
            self.verify_action: None if has_checksums else "Select a snapshot, recording, dataset or export.",
            self.queue_action: nothing or pictures,
        }
        for each, reason in reasons.items():
            disable_because(each, reason)
            disable_because(self.buttons[each], reason)
        paragraphs = [f"{len(selection):,} selected"] if selection else []
        if len(selection) == 1:
            paragraphs = self._about(selection[0])
        paragraphs += [self._verdicts[entry] for entry in selection if entry in self._verdicts]
        if (text := "\n\n".join(paragraphs)) != self.details.toPlainText():
            self.details.setPlainText(text)

    def _about(self, entry: LibraryEntry) -> list[str]:
        known = self.shelf.fetch(entry)[0]
        if known is None:
            return [entry.path.name]
        size = ["{}×{}".format(*known.size_px)] if known.size_px else []
        facts = [*contents(entry, known), *size, known.layout, *storage(entry), *map(str.capitalize, marks(known))]
        lines = "\n".join(filter(None, dict.fromkeys(facts)))
        return list(filter(None, (entry.path.name, lines, known.fault, *known.notes)))

    def _open(self) -> None:
        selection = self.selection
        if len(selection) == 1 and selection[0].kind is EntryKind.FOLDER:
            self.show_folder(selection[0].path)
        elif len(selection) == 1 and selection[0].kind is EntryKind.DATASET:
            self.datasets_action.trigger()
        else:
            self.live_action.trigger()

    def _paths(self) -> list[Path]:
        """In the order of their names, which is that of a series, and without pictures."""
        selection = sorted(self.selection, key=lambda entry: entry.name_order)
        return [entry.path for entry in selection if self.shelf.kind_of(entry) is not EntryKind.PICTURE]

    def _play(self) -> None:
        self.play_requested.emit(self._paths())

    def _hand_to(self, workspace: type[Workspace]) -> None:
        self.handed_over.emit(workspace.title, self._paths())

    def _reveal(self) -> None:
        selection = self.selection
        is_folder = len(selection) == 1 and selection[0].kind in (EntryKind.FOLDER, EntryKind.DATASET)
        show_in_desktop(selection[0].path if is_folder else self.folder)

    def _verify(self) -> None:
        entries = [entry for entry in self.selection if entry.kind in _HAVE_CHECKSUMS]
        self.services.jobs.start("Verifying", partial(_verdicts, entries), self._show_verdicts)

    def _show_verdicts(self, verdicts: dict[LibraryEntry, tuple[bool, str]]) -> None:
        self._verdicts |= {entry: words for entry, (_, words) in verdicts.items()}
        whole = sum(is_whole for is_whole, _ in verdicts.values())
        self.services.announce(f"Verified: {whole} of {len(verdicts)} whole.")
        self._show_selection()


def _is_mat(entry: LibraryEntry) -> bool:
    return entry.path.suffix.lower() == ".mat"


def _verdicts(entries: list[LibraryEntry], job: Job) -> dict[LibraryEntry, tuple[bool, str]]:
    def report(done: int, fraction: float) -> None:
        job.report_progress((done + fraction) / len(entries))

    verdicts = {}
    for done, entry in enumerate(entries):
        raise_if_cancelled(job.cancel)
        try:
            verdict = verify(entry.path, progress=partial(report, done), cancel=job.cancel)
            headline = f"{entry.path.name} is {'whole' if verdict.whole else 'not whole'}."
            verdicts[entry] = verdict.whole, " ".join((headline, *verdict.problems, *verdict.notes))
        except InputError as error:
            verdicts[entry] = False, str(error)
    return verdicts
